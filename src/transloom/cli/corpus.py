"""`transloom corpus`"""

import logging
from argparse import Namespace
from pathlib import Path

from transloom.common.progress import progress
from transloom.corpus.corpus import inspect_corpus
from transloom.corpus.locate import corpus_paths
from transloom.corpus.privacy import umask_for, withholding
from transloom.corpus.report import corpus_report, long_form
from transloom.corpus.settings import CorpusSettings
from transloom.corpus.splits import Split

from .console import print_json
from .outputs import output_to
from .pairs import check_pairs_output, pair_line
from .parser import settings_from

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments, CorpusSettings)
    inputs = []
    if arguments.output:
        corpora = filter(None, [arguments.corpus, arguments.validation, arguments.test])
        inputs = [path for corpus in corpora for path in corpus_paths(corpus, settings)]
        check_pairs_output(arguments.output, inputs)
    corpus = inspect_corpus(arguments.corpus, settings)
    report = corpus_report(corpus, settings)
    if arguments.output:
        outputs = _output_names(list(corpus), arguments.output)
        for output in outputs.values():
            check_pairs_output(output, inputs)
        for name, output in outputs.items():
            with withholding(umask_for(inputs, Path(output).expanduser())):
                _write_pairs(corpus[name], settings, output)
            if len(corpus) > 1:
                log.info("The %s split is in %s.", name, "standard output" if output == "-" else output)
    if arguments.json:
        print_json(report)
    elif arguments.output != "-":
        print(long_form(report), flush=True)
    for warning in report["warnings"]:
        log.warning("%s", warning)


def _output_names(splits: list[str], output: str) -> dict[str, str]:
    """Beside `clean.jsonl`, the test split goes to `clean.test.jsonl`, so that the folder reads as the same splits."""
    path = Path(output).expanduser()
    if output == "-" or (path.exists() and not path.is_file()):
        if len(splits) > 1:
            log.warning("Only the %s split is written. To get the others too, give --output a file.", splits[0])
        return {splits[0]: output}
    names = {split: str(path.with_suffix(f".{split}{path.suffix}")) for split in splits}
    if "train" in names:
        names["train"] = output
    return names


def _write_pairs(split: Split, settings: CorpusSettings, name: str) -> None:
    with output_to(name) as output, progress("Writing", len(split)) as bar:
        for batch in split.batches():
            output.writelines(
                pair_line(source, target, settings)
                for source, target in zip(batch["source"], batch["target"], strict=True)
            )
            bar.update(len(batch["source"]))
