"""`transloom score`"""

import logging
from argparse import Namespace

from transloom.common.errors import InputError
from transloom.evaluation.scores import describe_scores, refuse_country_code
from transloom.evaluation.significance import scores_with_confidence
from transloom.text.writing_systems import is_in_script

from .console import print_json
from .lines import read_lines, read_references

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    names = arguments.hypothesis
    first = list(read_lines(names[0], arguments.encoding))
    others, references = (
        read_references(files, arguments.encoding, len(first), names[0]) for files in (names[1:], arguments.reference)
    )
    if not arguments.tokenize:
        _check_language(arguments.lang, references[0], arguments.reference[0])
    for name in (name for name, lines in zip(names[1:], others, strict=True) if lines == first):
        log.warning("%s is the same as %s, so its p-values mean nothing.", name, names[0])
    systems = scores_with_confidence([first, *others], references, arguments.lang, arguments.tokenize)
    if arguments.json:
        named = [{"hypothesis": name, **scores} for name, scores in zip(names, systems, strict=True)]
        print_json(systems[0] | ({"systems": named} if others else {}))
        return
    for name, scores in zip(names, systems, strict=True):
        if others:
            print(name)
        print(describe_scores(scores, prefix="  " if others else ""))
    if others:
        print(f"Each p is against {names[0]}. Below 0.05, the difference is unlikely to be the luck of the test set.")


def _check_language(lang: str, references: list[str], name: str) -> None:
    """The language chooses how BLEU finds words, so a wrong one gives a wrong score."""
    refuse_country_code(lang)
    written = [line for line in references if line.strip()]
    if 2 * sum(is_in_script(line, lang) for line in written) < len(written):
        raise InputError(f"Most of {name} is not in the script of {lang!r}. Check --lang, or choose with --tokenize.")
