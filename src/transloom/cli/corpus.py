"""`transloom corpus`"""

import logging
from argparse import Namespace

from transloom.data.corpus import Corpus, inspect_corpus
from transloom.data.locate import corpus_paths
from transloom.data.progress import progress
from transloom.data.report import corpus_report, long_form
from transloom.data.settings import CorpusSettings

from .console import output_to, print_json
from .pairs import check_pairs_output, pair_line
from .parser import settings_from

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments, CorpusSettings)
    if arguments.output:
        corpora = filter(None, [arguments.corpus, arguments.validation, arguments.test])
        check_pairs_output(arguments.output, (path for corpus in corpora for path in corpus_paths(corpus, settings)))
    corpus = inspect_corpus(arguments.corpus, settings)
    report = corpus_report(corpus, settings)
    if arguments.output:
        _write_pairs(corpus, settings, arguments.output)
    if arguments.json:
        print_json(report)
    elif arguments.output != "-":
        print(long_form(report), flush=True)
    for warning in report["warnings"]:
        log.warning("%s", warning)


def _write_pairs(corpus: Corpus, settings: CorpusSettings, name: str) -> None:
    if len(corpus) > 1:
        log.warning("%s joins the splits, in this order: %s.", name, ", ".join(corpus))
    with output_to(name) as output, progress("Writing", sum(map(len, corpus.values()))) as bar:
        for batch in (batch for split in corpus.values() for batch in split.batches()):
            output.writelines(
                pair_line(source, target, settings)
                for source, target in zip(batch["source"], batch["target"], strict=True)
            )
            bar.update(len(batch["source"]))
