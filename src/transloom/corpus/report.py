"""The report on a corpus: what was read, kept and dropped, and what looks wrong. It comes as plain values or text."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from transloom.common.errors import setting
from transloom.text.languages import Direction

from .corpus import SPLIT_NAMES
from .mixture import Mixture
from .origin import Origin
from .parts import first_names, unread_warnings
from .splits import Split

# It is what `transloom corpus --json` prints, and what a run saves as corpus.json.
Report = dict[str, Any]

EXAMPLES_PER_REASON = 3
EXAMPLE_CHARACTERS = 200
PRINTED_EXAMPLE_CHARACTERS = 100
PRINTED_FILES_PER_SPLIT = 5
HISTOGRAM_EDGES = [0, 10, 20, 40, 80, 160, 320, 640, 1280]
BAR_WIDTH = 24


def corpus_report(mixture: Mixture) -> Report:
    """Returns the report, in which "read" is "kept" plus the counts in "dropped". Each pair counts in one direction."""
    splits = {name: mixture.splits(name) for name in SPLIT_NAMES if mixture.splits(name)}
    all_splits = [split for same_name in splits.values() for split in same_name]
    # Splits that were cut from the training pairs share their origin, which must be counted only once.
    origins = list(dict.fromkeys(split.origin for split in all_splits))
    warnings = unread_warnings(mixture.passed_over)
    for origin in origins:
        warnings += origin.warnings
        if not mixture.settings.remove_overlap:
            warnings += _overlap_warnings(origin)
    return {
        "read": sum(len(origin.pairs) for origin in origins),
        "kept": sum(map(len, all_splits)),
        "dropped": _count_rows([origin.dropped for origin in origins]),
        "repaired": _count_rows([origin.repaired for origin in origins]),
        "passed_over": {unread.name: unread.reason for unread in mixture.passed_over},
        "examples": _dropped_examples(origins),
        "splits": {name: sum(map(len, same_name)) for name, same_name in splits.items()},
        "files": {name: _file_names(same_name) for name, same_name in splits.items()},
        "overlap": _count_rows([origin.overlap for origin in origins]),
        "directions": direction_sizes(mixture),
        "monolingual": {language: _line_counts(lines) for language, lines in mixture.monolingual.items()},
        "lengths": {side: _length_histogram(all_splits, side) for side in ("source", "target")},
        "warnings": warnings,
    }


def direction_sizes(mixture: Mixture) -> dict[str, dict[str, float]]:
    """Returns the pairs in each split of each direction, and its "share" of the pairs of an epoch."""
    epoch: Counter[Direction] = Counter()
    if all("train" in corpus for corpus in mixture.corpora.values()):
        for source in mixture.sources():
            epoch[source.direction] += round(source.repeats * len(source.pairs))
    sizes = {}
    for direction in mixture.directions:
        corpus = mixture.corpora.get(direction) or mixture.corpora[direction.reverse]
        share = round(epoch[direction] / max(1, epoch.total()), 4)
        sizes[str(direction)] = {**{name: len(split) for name, split in corpus.items()}, "share": share}
    return sizes


def _file_names(splits: list[Split]) -> list[str]:
    return list(dict.fromkeys(part.name for split in splits for part in split.origin.parts))


def _line_counts(lines: Split) -> dict[str, Any]:
    return {"read": len(lines.origin.pairs), "kept": len(lines), "dropped": _count_rows([lines.origin.dropped])}


def _count_rows(accounts: list[dict[str, np.ndarray]]) -> dict[str, int]:
    """Returns how many rows there are for each reason, in all the accounts together."""
    counts: Counter[str] = Counter()
    for rows_by_reason in accounts:
        for reason, rows in rows_by_reason.items():
            counts[reason] += len(rows)
    return dict(counts)


def _dropped_examples(origins: list[Origin]) -> dict[str, list[dict[str, Any]]]:
    """Returns the first few pairs that were dropped for each reason."""
    examples: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for origin in origins:
        for reason, rows in origin.dropped.items():
            room = EXAMPLES_PER_REASON - len(examples[reason])
            examples[reason] += [_example(origin, row) for row in rows[:room]]
    return dict(examples)


def _example(origin: Origin, row: int) -> dict[str, Any]:
    pair = origin.pairs.row(row)
    return {
        "file": origin.parts[pair["part"]].name,
        "line": pair["line"],
        "source": pair["source"][:EXAMPLE_CHARACTERS],
        "target": pair["target"][:EXAMPLE_CHARACTERS],
    }


def _length_histogram(splits: list[Split], side: str) -> dict[str, int]:
    """Returns how many kept sentences of one side there are in each range of lengths, such as "20-39"."""
    widths = np.concatenate([getattr(split.origin.measures, side).width[split.rows] for split in splits])
    counts, _ = np.histogram(widths, [*HISTOGRAM_EDGES, np.inf])
    labels = [f"{low}-{high - 1}" for low, high in pairwise(HISTOGRAM_EDGES)]
    labels.append(f"{HISTOGRAM_EDGES[-1]}+")
    return dict(zip(labels, counts.tolist(), strict=True))


def _overlap_warnings(train: Origin) -> list[str]:
    return [
        f"{len(rows):,} training pairs repeat a {name} sentence, or nearly, which can raise its score. The first is "
        f"{train.place(rows[0])}. They are kept, because {setting('data.remove_overlap')} is off."
        for name, rows in train.overlap.items()
        if len(rows)
    ]


def short_form(report: Report) -> str:
    """Returns the report's counts as one line, and a further one for each of several directions."""
    kept = f"{report['kept']:,}"
    if list(report["splits"]) != ["train"]:
        kept += f" ({_format_counts(report['splits'])})"
    dropped = _format_counts(report["dropped"]) or "none"
    summary = f"Read {report['read']:,} pairs, kept {kept}, dropped {dropped}."
    if report["repaired"]:
        summary += f" Repaired {_format_counts(report['repaired'])}."
    if report["passed_over"]:
        summary += f" Passed over: {first_names(list(report['passed_over']))}."
    lines = [summary]
    if len(report["directions"]) > 1:
        for direction, sizes in report["directions"].items():
            counts = {name: count for name, count in sizes.items() if name != "share"}
            lines.append(f"  {direction}: {_format_counts(counts)}; {sizes['share']:.1%} of an epoch")
    for language, counts in report["monolingual"].items():
        dropped = _format_counts(counts["dropped"]) or "none"
        lines.append(f"  {language} alone: read {counts['read']:,} lines, kept {counts['kept']:,}, dropped {dropped}")
    return "\n".join(lines)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def long_form(report: Report) -> str:
    """Returns the report as text: the counts, the files, examples of dropped pairs, and a histogram of lengths."""
    lines = [short_form(report)]
    for split, names in report["files"].items():
        lines.append(f"  {split}: {first_names(names, PRINTED_FILES_PER_SPLIT)}")
    for name, reason in report["passed_over"].items():
        lines.append(f"  not read: {name}, because {reason}")
    for reason, count in report["dropped"].items():
        lines += ["", f"{reason}: {count:,}"]
        for example in report["examples"][reason]:
            lines.append(f"  {example['file']}, line {example['line']}")
            lines.append(f"    {example['source'][:PRINTED_EXAMPLE_CHARACTERS]!r}")
            lines.append(f"    {example['target'][:PRINTED_EXAMPLE_CHARACTERS]!r}")
    lines.append("")
    lines += _histogram_lines(report["lengths"]["source"], report["lengths"]["target"])
    return "\n".join(lines)


def _histogram_lines(source_counts: dict[str, int], target_counts: dict[str, int]) -> list[str]:
    largest_count = max(1, *source_counts.values(), *target_counts.values())

    def bar(count: int) -> str:
        marks = "#" * round(BAR_WIDTH * count / largest_count)
        return f"{count:>9,} {marks:{BAR_WIDTH}}"

    lines = [
        "Lengths of the kept pairs, in letters (a Chinese, Japanese or Korean character counts as 3)",
        f"{'':>9}  {'source':>9} {'':{BAR_WIDTH}}  {'target':>9}",
    ]
    for label in source_counts:
        if source_counts[label] or target_counts[label]:
            lines.append(f"{label:>9}  {bar(source_counts[label])}  {bar(target_counts[label])}".rstrip())
    return lines
