"""`transloom corpus`"""

import json
import logging
from argparse import Namespace
from pathlib import Path

from transloom.data.corpus import Corpus, inspect_corpus
from transloom.data.errors import InputError
from transloom.data.formats import SUFFIXES
from transloom.data.locate import corpus_paths
from transloom.data.progress import progress
from transloom.data.report import corpus_report, long_form
from transloom.data.settings import CorpusSettings

from .console import output_to, print_json, refuse_to_replace
from .parser import settings_from

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments, CorpusSettings)
    if arguments.output:
        _check_output(arguments.output, [arguments.corpus, arguments.validation, arguments.test], settings)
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


def _check_output(name: str, corpora: list[list[str] | None], settings: CorpusSettings) -> None:
    refuse_to_replace(name, (path for corpus in corpora if corpus for path in corpus_paths(corpus, settings)))
    if Path(name).suffix.lower() in {*SUFFIXES, ".gz", ".zip"} - {".jsonl", ".ndjson", ".json"}:
        raise InputError(f"--output writes plain JSON Lines, so give {name} the ending .jsonl.")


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
