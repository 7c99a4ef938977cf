"""Faults that no rule can see in a single pair: swapped sides, wrong languages, slipped lines and mixed scripts."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import opencc
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from transloom.text.languages import language_code

from .cleaning import RATIO_SLACK, is_translation
from .origin import Origin
from .settings import ReadSettings

SAMPLE_ROWS = 2000
MIN_SWAPPED_ROWS = 5
MIN_IDENTIFIABLE_WIDTH, IDENTIFIED_ROWS, MIN_OTHER_LANGUAGE_SHARE = 25, 20, 0.8
MAX_SLIP_LINES = 3
# In units of log length ratio. One pair gives at most the first and pays the second, and a slip must total the third.
MAX_SLIP_EVIDENCE, SLIP_TOLL, MIN_SLIP_EVIDENCE = 0.3, 0.05, 3.0
MIN_MINORITY_SCRIPT_SHARE = 0.02


def suspicions(origin: Origin, settings: ReadSettings) -> Iterator[str]:
    parts = origin.pairs.column("part")
    for rows in np.split(np.arange(len(parts)), np.flatnonzero(np.diff(parts)) + 1):
        if is_translation(settings):
            yield from _swapped(origin, rows, settings)
            yield from _other_language(origin, rows, settings)
        yield from _slipped(origin, rows)
    if len(ragged := np.flatnonzero(origin.pairs.column("ragged"))):
        yield (
            f"Rows with more cells than their table has columns: {len(ragged):,}. A sentence may be cut at a "
            f"separator inside it. The first is {origin.place(ragged[0])}."
        )
    if len(above := origin.dropped.get("above_header", np.empty(0))):
        yield (
            f"Rows above a header that were taken for a title: {len(above)}, from {origin.place(above[0])}. "
            "If they are pairs, number the columns with --source_column and --target_column."
        )
    for side in ("source", "target"):
        if len(label := getattr(settings, f"{side}_lang")) == 2 and not language_code(label):
            yield (
                f"{label!r} is not a known language, so the rules for translation are off, and BLEU splits words at "
                "spaces. Chinese is zh, and Japanese is ja."
            )
        if language_code(label) == "zh" and not settings.chinese_script:
            yield from _mixed_scripts(origin, side)


def _strongest_run(evidence: np.ndarray) -> tuple[float, int, int]:
    """The largest sum of neighbouring values, and the first and last of them."""
    totals = np.concatenate([[0.0], np.cumsum(evidence)])
    gains = totals - np.minimum.accumulate(totals)
    end = int(gains.argmax())
    return float(gains[end]), end - int(totals[end::-1].argmin()), end - 1


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int))]


@cache
def _language_chooser(*languages: str) -> Callable[[str], str] | None:
    """Between these languages, or among all that it knows."""
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    if not set(languages) <= set(identifier.labels):
        return None
    identifier.set_languages(languages or None)
    return lambda text: identifier.classify(text[:300])[0]


def _other_language(origin: Origin, rows: np.ndarray, settings: ReadSettings) -> Iterator[str]:
    source, target = (language_code(label) or "" for label in (settings.source_lang, settings.target_lang))
    if not (_language_chooser(source, target) and (identify := _language_chooser())):
        return
    for side, measures in zip(("source", "target"), origin.measures.sides, strict=True):
        sentences = rows[measures.width[rows] >= MIN_IDENTIFIABLE_WIDTH]
        if len(sentences) < IDENTIFIED_ROWS:
            continue
        found = Counter(map(identify, origin.pairs.take(_spread(sentences, IDENTIFIED_ROWS))[side]))
        [(language, count)] = found.most_common(1)
        if language not in (source, target) and count >= MIN_OTHER_LANGUAGE_SHARE * IDENTIFIED_ROWS:
            name = origin.parts[origin.pairs.row(rows[0])["part"]].name
            yield f"In {name}, the {side} reads as {language}, not {getattr(settings, f'{side}_lang')}."


def _swapped(origin: Origin, rows: np.ndarray, settings: ReadSettings) -> Iterator[str]:
    source, target = (language_code(label) or "" for label in (settings.source_lang, settings.target_lang))
    if not (choose := _language_chooser(source, target)):
        return

    def evidence(some: np.ndarray) -> np.ndarray:
        """1 for a swapped pair, -1 for a right one, and 0 where both sides look alike."""
        texts = origin.pairs.take(some)
        both = zip(texts["source"], texts["target"], strict=True)
        return np.array([(choose(left) == target) - (choose(right) == target) for left, right in both])

    sample = _spread(rows, max(20, SAMPLE_ROWS * len(rows) // len(origin.pairs)))
    strength, first, last = _strongest_run(evidence(sample))
    if strength < min(MIN_SWAPPED_ROWS, max(2, len(rows) // 2 + 1)):
        return
    # Each end lies between two sampled rows.
    before = np.arange(sample[max(first - 1, 0)], sample[first] + 1)
    after = np.arange(sample[last], sample[min(last + 1, len(sample) - 1)] + 1)
    start = before[-1 - np.cumsum(evidence(before)[::-1]).argmax()]
    end = after[np.cumsum(evidence(after)).argmax()]
    yield (
        f"The sides look swapped in {origin.place(start, end)}: the source reads as {target} and the target as "
        f"{source}. Swap them in the file, or choose with --source_column and --target_column."
    )


def _slipped(origin: Origin, rows: np.ndarray) -> Iterator[str]:
    """A sentence's length predicts its translation's. After a slip it predicts a neighbouring line's instead."""
    source, target = (np.log(side.width[rows] + np.float32(RATIO_SLACK)) for side in origin.measures.sides)
    target -= target.mean() - source.mean()
    findings = []
    for offset in (sign * lines for lines in range(1, MAX_SLIP_LINES + 1) for sign in (1, -1)):
        gain = np.abs(source - target) - np.abs(source - np.roll(target, -offset))
        findings.append((*_strongest_run(gain.clip(-MAX_SLIP_EVIDENCE, MAX_SLIP_EVIDENCE) - SLIP_TOLL), offset))
    if found := [finding for finding in findings if finding[0] >= MIN_SLIP_EVIDENCE]:
        _, first, last, offset = max(found)
        yield (
            f"The sides look out of step in about {origin.place(rows[first], rows[last])}: each source fits the "
            f"target {abs(offset)} line{'s' * (abs(offset) > 1)} {'below' if offset > 0 else 'above'} it better than "
            "its own. Look there for a line that was added, lost or split."
        )


def _mixed_scripts(origin: Origin, side: str) -> Iterator[str]:
    to_simplified, to_traditional = opencc.OpenCC("t2s").convert, opencc.OpenCC("s2t").convert
    texts = origin.pairs.take(_spread(np.arange(len(origin.pairs)), SAMPLE_ROWS))[side]
    traditional = [to_simplified(text) != text for text in texts]
    # Conversion to traditional also respells some traditional text, so a simplified sentence must pass both tests.
    simplified = [not known and to_traditional(text) != text for text, known in zip(texts, traditional, strict=True)]
    shares = np.mean(traditional), np.mean(simplified)
    if min(shares) >= MIN_MINORITY_SCRIPT_SHARE:
        yield (
            f"The Chinese mixes scripts: about {shares[0]:.0%} of sentences are traditional and {shares[1]:.0%} "
            "simplified. Convert them with --chinese_script simplified or traditional (--data.chinese_script in fit)."
        )
