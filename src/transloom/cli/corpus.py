"""`transloom corpus`"""

import json
import logging
from argparse import Namespace
from pathlib import Path

from transloom.data.corpus import Corpus, inspect_corpus
from transloom.data.errors import InputError
from transloom.data.progress import progress
from transloom.data.report import corpus_report, long_form
from transloom.data.settings import CorpusSettings

from .console import output_to, print_json
from .parser import settings_from

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments, CorpusSettings)
    inputs = [*arguments.corpus, *(arguments.validation or []), *(arguments.test or [])]
    if arguments.output and Path(arguments.output).resolve() in [Path(name).resolve() for name in inputs]:
        raise InputError(f"--output {arguments.output} is the corpus itself, whose dropped pairs would be lost.")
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
    keys = settings.source_lang, settings.target_lang
    keys = keys if keys[0] != keys[1] else ("source", "target")
    if len(corpus) > 1:
        log.warning("%s joins the splits, in this order: %s.", name, ", ".join(corpus))
    with output_to(name) as output, progress("Writing", sum(map(len, corpus.values()))) as bar:
        for batch in (batch for split in corpus.values() if split for batch in split.dataset().iter(1000)):
            for texts in zip(batch["source"], batch["target"], strict=True):
                row = json.dumps({"translation": dict(zip(keys, texts, strict=True))}, ensure_ascii=False)
                # JSON allows these bare, but many readers of JSON Lines would end the row there.
                output.write(row.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}) + "\n")
            bar.update(len(batch["source"]))
