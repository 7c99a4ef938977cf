"""`transloom score`"""

import logging
from argparse import Namespace

from transloom.evaluation.significance import scores_with_confidence
from transloom.text.languages import language_code
from transloom.text.scripts import is_in_script

from .console import print_json, print_scores
from .lines import read_lines, read_references

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    names = arguments.hypothesis
    first = list(read_lines(names[0], arguments.encoding))
    others, references = (
        read_references(files, arguments.encoding, len(first), names[0]) for files in (names[1:], arguments.reference)
    )
    if not language_code(arguments.lang) and not arguments.tokenize:
        log.warning("%r is not a known language, so BLEU splits words at spaces. Chinese is zh.", arguments.lang)
    if 2 * sum(is_in_script(line, arguments.lang) for line in references[0]) < len(first):
        log.warning("Most of %s is not in the script of %r. Check --lang.", arguments.reference[0], arguments.lang)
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
        print_scores(scores, prefix="  " * bool(others))
    if others:
        print(f"Each p is against {names[0]}. Below 0.05, the difference is unlikely to be the luck of the test set.")
