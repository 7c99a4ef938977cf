"""The guards, which find faults that no rule can see in a single pair.

Each repairs its fault and counts that or, if a repair would be a guess, refuses the corpus. The two that look at the
shape of a file are here: rows with too many cells, and sides that are out of step. Those that look at its languages
are in `language_guards.py`.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from transloom.text.languages import language_code

from .cleaning import RATIO_SLACK, is_translation
from .language_guards import refuse_other_languages, turn_swapped_pairs, unify_chinese_script
from .origin import Origin
from .settings import ReadSettings, refusal_by

# A larger share of a file is not dropped, but refused: the user can mend it, and would miss so many pairs.
MAX_DROPPED_SHARE = 0.05
# This many rows are dropped, whatever their share.
FEW_RAGGED_ROWS = 5
FEW_SLIPPED_ROWS = 50

# Finding slips. A pair's evidence is how much better its source's length fits the shifted target than its own target.
MAX_BLOCK_ROWS = 1_000_000  # a longer file is searched block by block, to bound the memory
NEAR_OFFSETS = range(-10, 11)  # these shifts are always tried
FAR_OFFSET_COUNT = 3  # and so many others, at which the whole sides correlate most
MAX_PAIR_EVIDENCE = 0.3  # so that no single odd pair makes a slip
PAIR_TOLL = 0.04  # taken from each pair's evidence, so that a stretch ends where its evidence does
MIN_STRETCH_EVIDENCE = 1.5
MIN_Z_SCORE = 5.0  # how significant the correlation of a stretch's sources with its shifted targets must be
MIN_CORRELATION_GAIN = 0.4  # how far that correlation must exceed the one with the unshifted targets
SLIP_MARGIN_ROWS = 5  # dropped on each side of a slip too, because lengths show its ends only roughly


def apply_guards(origins: list[Origin], settings: ReadSettings) -> None:
    """Runs the guards that are on. Each relies on the repairs of those before it."""
    disabled = settings.disable_rules
    # Within one language, as in a dialogue, a line may rightly repeat its neighbour, which would look like a slip.
    can_slip = language_code(settings.source_lang) != language_code(settings.target_lang)
    for origin in origins:
        if "ragged" not in disabled:
            _drop_ragged_rows(origin)
        if "swapped" not in disabled and is_translation(settings):
            turn_swapped_pairs(origin, settings)
        if "wrong_language" not in disabled and is_translation(settings):
            refuse_other_languages(origin, settings)
        if "slipped" not in disabled and can_slip:
            _drop_slipped_rows(origin)
    if "mixed_script" not in disabled and not settings.chinese_script:
        unify_chinese_script(origins, settings)


def _drop_ragged_rows(origin: Origin) -> None:
    """Drops the rows that have more cells than their table has columns, as an unquoted comma makes."""
    is_ragged = origin.pairs.column("ragged")
    for rows in origin.kept_by_part():
        ragged = rows[is_ragged[rows]]
        if len(ragged) > max(FEW_RAGGED_ROWS, MAX_DROPPED_SHARE * len(rows)):
            raise refusal_by(
                "ragged",
                f"{len(ragged):,} of {len(rows):,} rows have more cells than their table has columns, so sentences "
                f"would be cut at a separator inside them. The first is {origin.place(ragged[0])}. Save the file "
                "with such cells in quotes. If the further cells are notes, name their column in a header.",
            )
        origin.drop("ragged", ragged)


class _Stretch(NamedTuple):
    """The rows from `first` to `last`, both included, and the sum of their evidence."""

    first: int
    last: int
    evidence: float


class _Slip(NamedTuple):
    """A stretch in which each source belongs with the target `offset` rows below it."""

    stretch: _Stretch
    offset: int


def _drop_slipped_rows(origin: Origin) -> None:
    """Drops the stretches in which a lost or added line has put the two sides out of step."""
    for rows in chain.from_iterable(_in_blocks(part_rows) for part_rows in origin.kept_by_part()):
        slips = _find_slips(origin.measures.source.width[rows], origin.measures.target.width[rows])
        if not slips:
            continue
        is_slipped = np.zeros(len(rows), dtype=bool)
        is_near_slip = np.zeros(len(rows), dtype=bool)
        for slip in slips:
            start, end = slip.stretch.first, slip.stretch.last + 1
            is_slipped[start:end] = True
            is_near_slip[max(0, start - SLIP_MARGIN_ROWS) : end + SLIP_MARGIN_ROWS] = True

        clearest = max(slips, key=lambda slip: slip.stretch.evidence)
        finding = _describe_slip(clearest, origin, rows)
        few_rows = min(FEW_SLIPPED_ROWS, len(rows) / 2)
        if is_slipped.sum() > max(few_rows, MAX_DROPPED_SHARE * len(rows)):
            raise refusal_by("slipped", finding)
        origin.drop("slipped", rows[is_near_slip])
        origin.warnings.append(f"{finding} Pairs of this file that were dropped for it: {is_near_slip.sum():,}.")


def _in_blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) / MAX_BLOCK_ROWS))


def _describe_slip(slip: _Slip, origin: Origin, rows: np.ndarray) -> str:
    place = origin.place(rows[slip.stretch.first], rows[slip.stretch.last])
    distance = "1 line" if abs(slip.offset) == 1 else f"{abs(slip.offset)} lines"
    direction = "below" if slip.offset > 0 else "above"
    return (
        f"The sides are out of step, roughly in {place}: each source fits the target {distance} {direction} it better "
        "than its own. Look there for a line that was added, lost or split."
    )


def _find_slips(source_widths: np.ndarray, target_widths: np.ndarray) -> list[_Slip]:
    """Returns the stretches that are out of step.

    A sentence's length predicts its translation's. After a slip, it predicts a neighbouring line's instead.
    """
    if len(source_widths) < MIN_STRETCH_EVIDENCE / MAX_PAIR_EVIDENCE:
        return []
    # As logarithms with the same mean, the lengths of a good pair are about equal, even if one language is wordier.
    source = np.log(source_widths + np.float32(RATIO_SLACK))
    target = np.log(target_widths + np.float32(RATIO_SLACK))
    target -= target.mean() - source.mean()

    slips = []
    for offset in sorted({*NEAR_OFFSETS, *_best_fitting_offsets(source, target)}):
        shifted = np.roll(target, -offset)
        improvement = np.abs(source - target) - np.abs(source - shifted)
        evidence = improvement.clip(-MAX_PAIR_EVIDENCE, MAX_PAIR_EVIDENCE) - PAIR_TOLL
        for stretch in _strong_stretches(evidence):
            rows = slice(stretch.first, stretch.last + 1)
            if _correlates_better_when_shifted(source[rows], target[rows], shifted[rows]):
                slips.append(_Slip(stretch, offset))
    return slips


def _best_fitting_offsets(source: np.ndarray, target: np.ndarray) -> list[int]:
    """Returns the offsets at which the whole sides correlate most. A long slip stands out there, however far it is."""
    count = len(source)
    # The Fourier transform gives the correlation at every offset at once.
    source_spectrum = np.fft.rfft(source - source.mean())
    target_spectrum = np.fft.rfft(target - target.mean())
    correlations = np.fft.irfft(source_spectrum.conj() * target_spectrum, count)
    offsets = correlations.argsort()[-FAR_OFFSET_COUNT:].tolist()
    # The correlation is circular, so its second half stands for the negative offsets.
    return [offset if 2 * offset < count else offset - count for offset in offsets]


def _strong_stretches(evidence: np.ndarray) -> Iterator[_Stretch]:
    """Yields the strongest stretch, and likewise those before and after it, for as long as any is strong enough."""
    unsearched = [(0, len(evidence))]
    while unsearched:
        start, end = unsearched.pop()
        stretch = _strongest_stretch(evidence, start, end)
        if stretch.evidence >= MIN_STRETCH_EVIDENCE:
            yield stretch
            unsearched += [(start, stretch.first), (stretch.last + 1, end)]


def _strongest_stretch(evidence: np.ndarray, start: int, end: int) -> _Stretch:
    """Returns the stretch of `evidence[start:end]` that has the largest sum."""
    # A stretch's sum is the rise of the running total across it. The best starts at the lowest total before its end.
    totals = np.concatenate([[0.0], np.cumsum(evidence[start:end])])
    rises = totals - np.minimum.accumulate(totals)
    peak = int(rises.argmax())
    length = int(np.flip(totals[: peak + 1]).argmin())
    return _Stretch(first=start + peak - length, last=start + peak - 1, evidence=float(rises[peak]))


def _correlates_better_when_shifted(source: np.ndarray, target: np.ndarray, shifted: np.ndarray) -> bool:
    """Returns whether a stretch passes a second test, which good rows that gathered evidence by chance do not."""
    unshifted_correlation = _correlation(source, target)
    shifted_correlation = _correlation(source, shifted)
    # Fisher's transformation turns a correlation into standard deviations from chance.
    z_score = math.atanh(float(np.clip(shifted_correlation, 0, 0.99))) * math.sqrt(len(source) - 3)
    return z_score >= MIN_Z_SCORE and shifted_correlation - max(unshifted_correlation, 0) >= MIN_CORRELATION_GAIN


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Returns Pearson's correlation, or 0 if either array is constant."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    return float(np.corrcoef(x, y)[0, 1])
