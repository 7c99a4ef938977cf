"""Finding the stretches of a corpus in which a lost or added line has put the two sides out of step.

A sentence's length predicts its translation's. After a slip it predicts a neighbouring line's instead.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .cleaning import RATIO_SLACK

NEAR_OFFSETS = range(-10, 11)
FAR_OFFSETS = 3  # how many others are tried
# A pair's evidence is how much better its source's length fits the shifted target's, in units of log length ratio.
MAX_EVIDENCE = 0.3  # of one pair, so that no single odd pair makes a slip
TOLL = 0.04  # which each pair pays, so that a stretch ends where its evidence does
MIN_EVIDENCE = 1.5  # of a stretch
MIN_Z_SCORE = 5.0  # of the correlation between a stretch's sources and its shifted targets
MIN_CORRELATION_GAIN = 0.4  # of that, over the correlation with their own targets


@dataclass
class Slip:
    """From row `first` to row `last`, each source belongs with the target `offset` rows below it."""

    first: int
    last: int
    offset: int
    evidence: float


def find_slips(source_widths: np.ndarray, target_widths: np.ndarray) -> list[Slip]:
    """Returns the stretches that are out of step, the clearest first."""
    if len(source_widths) < MIN_EVIDENCE / MAX_EVIDENCE:
        return []
    source, target = (np.log(widths + np.float32(RATIO_SLACK)) for widths in (source_widths, target_widths))
    target -= target.mean() - source.mean()
    slips = []
    for offset in sorted({*NEAR_OFFSETS, *_best_fitting_offsets(source, target)}):
        shifted = np.roll(target, -offset)
        gains = np.abs(source - target) - np.abs(source - shifted)
        evidence = gains.clip(-MAX_EVIDENCE, MAX_EVIDENCE) - TOLL
        for total, first, last in _strong_runs(evidence):
            rows = slice(first, last + 1)
            if _fits_neighbour_better(source[rows], target[rows], shifted[rows]):
                slips.append(Slip(first, last, offset, total))
    return sorted(slips, key=lambda slip: -slip.evidence)


def _best_fitting_offsets(source: np.ndarray, target: np.ndarray) -> list[int]:
    """Returns the offsets at which the whole sides correlate most. A long slip stands out there, however far it is."""
    rows = len(source)
    spectra = [np.fft.rfft(side - side.mean()) for side in (source, target)]
    correlations = np.fft.irfft(spectra[0].conj() * spectra[1], rows)
    return [offset if 2 * offset < rows else offset - rows for offset in correlations.argsort()[-FAR_OFFSETS:].tolist()]


def _strong_runs(evidence: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """Yields the strongest run of evidence, and likewise those before and after it, for as long as any is strong."""
    stretches = [(0, len(evidence))]
    while stretches:
        start, end = stretches.pop()
        total, first, last = _strongest_run(evidence[start:end])
        if total >= MIN_EVIDENCE:
            yield total, start + first, start + last
            stretches += [(start, start + first), (start + last + 1, end)]


def _strongest_run(evidence: np.ndarray) -> tuple[float, int, int]:
    """Returns the largest sum of neighbouring values, and the places of the first and last of them."""
    totals = np.concatenate([[0.0], np.cumsum(evidence)])
    gains = totals - np.minimum.accumulate(totals)
    end = int(gains.argmax())
    return float(gains[end]), end - int(totals[end::-1].argmin()), end - 1


def _fits_neighbour_better(source: np.ndarray, target: np.ndarray, shifted: np.ndarray) -> bool:
    """Good rows can gather evidence by chance, or by being long and short in turn. They do not pass this test too."""
    own, neighbours = _correlation(source, target), _correlation(source, shifted)
    z_score = math.atanh(float(np.clip(neighbours, 0, 0.99))) * math.sqrt(len(source) - 3)  # Fisher's
    return z_score >= MIN_Z_SCORE and neighbours - max(own, 0) >= MIN_CORRELATION_GAIN


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    if not (np.ptp(one) and np.ptp(other)):
        return 0.0
    return float(np.corrcoef(one, other)[0, 1])
