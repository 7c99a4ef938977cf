"""What was read, kept and dropped, and what looks wrong: as plain values, and as text."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np

from .corpus import Corpus
from .formats import first_names, unread_warnings
from .origin import Origin
from .settings import CorpusSettings

Report = dict[str, Any]

EXAMPLES = 3
EXAMPLE_CHARACTERS = 200
WIDTH_EDGES = [0, 10, 20, 40, 80, 160, 320, 640, 1280]
BAR_WIDTH = 24


def corpus_report(corpus: Corpus, settings: CorpusSettings) -> Report:
    origins = list(dict.fromkeys(split.origin for split in corpus.values()))
    dropped: Counter[str] = Counter()
    repaired: Counter[str] = Counter()
    examples: dict[str, list[dict[str, Any]]] = {}
    for origin in origins:
        repaired.update({guard: len(rows) for guard, rows in origin.repaired.items()})
        for reason, rows in origin.dropped.items():
            dropped[reason] += len(rows)
            shown = examples.setdefault(reason, [])
            shown += [_example(origin, row) for row in rows[: EXAMPLES - len(shown)]]
    passed_over = [unread for origin in origins for unread in origin.passed_over]
    warnings = unread_warnings(passed_over) + [warning for origin in origins for warning in origin.warnings]
    return {
        "read": sum(len(origin.pairs) for origin in origins),
        "kept": sum(map(len, corpus.values())),
        "dropped": dict(dropped),
        "repaired": dict(repaired),
        "passed_over": {unread.name: unread.reason for unread in passed_over},
        "examples": examples,
        "splits": {name: len(split) for name, split in corpus.items()},
        "files": {name: [part.name for part in split.origin.parts] for name, split in corpus.items()},
        "overlap": {name: len(rows) for name, rows in origins[0].overlap.items()},
        "lengths": {side: _histogram(corpus, side) for side in ("source", "target")},
        "warnings": warnings + ([] if settings.remove_overlap else _overlap_warnings(origins[0])),
    }


def _example(origin: Origin, row: int) -> dict[str, Any]:
    pair = origin.pairs.row(row)
    texts = {side: pair[side][:EXAMPLE_CHARACTERS] for side in ("source", "target")}
    return {"file": origin.parts[pair["part"]].name, "line": pair["line"], **texts}


def _histogram(corpus: Corpus, side: str) -> dict[str, int]:
    widths = np.concatenate([getattr(split.origin.measures, side).width[split.rows] for split in corpus.values()])
    labels = [*(f"{low}-{high - 1}" for low, high in pairwise(WIDTH_EDGES)), f"{WIDTH_EDGES[-1]}+"]
    return dict(zip(labels, np.histogram(widths, [*WIDTH_EDGES, np.inf])[0].tolist(), strict=True))


def _overlap_warnings(train: Origin) -> list[str]:
    return [
        f"{len(rows):,} training pairs repeat a {name} sentence, or nearly, which can raise its score. The first is "
        f"{train.place(rows[0])}. They are kept, because remove_overlap is off."
        for name, rows in train.overlap.items()
        if len(rows)
    ]


def short_form(report: Report) -> str:
    splits = ", ".join(f"{count:,} {name}" for name, count in report["splits"].items())
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["dropped"].items())
    kept = f"{report['kept']:,}" + f" ({splits})" * (list(report["splits"]) != ["train"])
    summary = f"Read {report['read']:,} pairs, kept {kept}, dropped {reasons or 'none'}."
    if report["repaired"]:
        summary += f" Repaired {', '.join(f'{count:,} {guard}' for guard, count in report['repaired'].items())}."
    if report["passed_over"]:
        summary += f" Passed over: {first_names(list(report['passed_over']))}."
    return summary


def long_form(report: Report) -> str:
    lines = [short_form(report)]
    for split, names in report["files"].items():
        lines.append(f"  {split}: {', '.join(names[:5])}" + f" and {len(names) - 5} more" * (len(names) > 5))
    lines += [f"  not read: {name}, because {reason}" for name, reason in report["passed_over"].items()]
    for reason, count in report["dropped"].items():
        lines += ["", f"{reason}: {count:,}"]
        for example in report["examples"][reason]:
            lines += [f"  {example['file']}, line {example['line']}"]
            lines += [f"    {example[side][:100]!r}" for side in ("source", "target")]
    lines += ["", "Lengths of the kept pairs, in letters (a Chinese, Japanese or Korean character counts as 3)"]
    lines += [f"{'':>9}  {'source':>9} {'':{BAR_WIDTH}}  {'target':>9}"]
    source, target = report["lengths"]["source"], report["lengths"]["target"]
    tallest = max(1, *source.values(), *target.values())
    for label in (label for label in source if source[label] or target[label]):
        bars = [f"{n:>9,} {'#' * round(BAR_WIDTH * n / tallest):{BAR_WIDTH}}" for n in (source[label], target[label])]
        lines.append(f"{label:>9}  {'  '.join(bars)}".rstrip())
    return "\n".join(lines)
