"""`transloom score`"""

import logging
from argparse import Namespace

from transloom.data.languages import language_code
from transloom.evaluation.scores import corpus_scores

from .console import print_scores
from .lines import read_lines, read_references

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    hypotheses = list(read_lines(arguments.hypothesis, arguments.encoding))
    references = read_references(arguments.reference, arguments.encoding, len(hypotheses), arguments.hypothesis)
    if not language_code(arguments.lang) and not arguments.tokenize:
        log.warning("%r is not a known language, so BLEU splits words at spaces. Chinese is zh.", arguments.lang)
    print_scores(corpus_scores(hypotheses, references, arguments.lang, arguments.tokenize), arguments.json)
