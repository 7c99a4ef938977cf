"""Missed and false sentence ends, in text that has one sentence a line and is joined five to a line."""

from argparse import Namespace
from itertools import accumulate
from pathlib import Path

import regex
from measuring import print_table

from transloom.common.files import File
from transloom.text.sentences import sentences

SENTENCES_A_LINE = 5
# A heading has no stop, so nothing could show where it ends.
ENDS_IN_A_STOP = regex.compile(r"""(?:[\p{Sentence_Terminal}។།༎]|፡፡)["'\p{Pi}\p{Pf}\p{Pe}]*$""")


def run(arguments: Namespace, scratch: Path) -> None:
    rows = []
    for lang, path in arguments.text:
        lines = [line.strip() for line in File(Path(path)).lines()]
        known = [line for line in lines if ENDS_IN_A_STOP.search(line)]
        joins = missed = false = 0
        for start in range(0, len(known), SENTENCES_A_LINE):
            group = known[start : start + SENTENCES_A_LINE]
            space = "" if lang in ("zh", "ja") else " "
            found = sentences(space.join(group), lang)
            true_ends, found_ends = _ends(group), _ends([part.before + part.text + part.after for part in found])
            joins += len(true_ends)
            missed += len(true_ends - found_ends)
            false += len(found_ends - true_ends)
        rows.append(
            [path, lang, f"{len(known):,}", f"{missed / max(1, joins):.2%}", f"{false / max(1, len(known)):.2%}"]
        )
    title = "A line that really holds two sentences counts as a false end"
    print_table(title, ["Text", "Language", "Sentences", "Ends missed", "False ends per sentence"], rows)


def _ends(texts: list[str]) -> set[int]:
    """Returns where each text but the last ends, counted in characters other than spaces."""
    return set(accumulate(len("".join(text.split())) for text in texts[:-1]))
