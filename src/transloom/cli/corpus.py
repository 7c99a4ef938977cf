"""The commands that read a corpus and write its pairs as JSON Lines: `corpus` cleans them, and `rate` scores them."""

import logging
import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from transloom.common.errors import InputError
from transloom.common.progress import progress
from transloom.corpus.corpus import inspect_corpus
from transloom.corpus.locate import corpus_paths
from transloom.corpus.parts import SUFFIXES
from transloom.corpus.privacy import umask_for, withholding
from transloom.corpus.report import corpus_report, long_form
from transloom.corpus.settings import CorpusSettings, ReadSettings
from transloom.corpus.splits import Corpus
from transloom.evaluation.rating import rate_pairs, read_pairs_to_rate
from transloom.translation.limits import check_search
from transloom.translation.translator import Translator

from .inputs import for_corpus, settings_for_model, settings_from
from .outputs import check_output, is_pipe_or_device, json_line, output_to, print_json

log = logging.getLogger(__name__)

# A file of JSON Lines with one of these endings would later be read as something else.
_OTHER_FORMATS_SUFFIXES = {*SUFFIXES, ".pot", ".gz", ".zip"} - {".jsonl", ".ndjson", ".json"}


def run_corpus(arguments: Namespace) -> None:
    """Reads and cleans a corpus, prints the report on it, and with --output writes the pairs that were kept."""
    settings = settings_from(arguments, CorpusSettings)
    inputs: list[Path] = []
    if arguments.output:
        for names in (arguments.corpus, arguments.validation, arguments.test):
            if names:
                inputs += corpus_paths(names, settings)
        _check_pairs_output(arguments.output, inputs)  # before the long work

    corpus = inspect_corpus(arguments.corpus, settings)
    report = corpus_report(corpus, settings)
    if arguments.output:
        _write_splits(corpus, settings, arguments.output, inputs)
    if arguments.json:
        print_json(report)
    elif arguments.output != "-":
        print(long_form(report), flush=True)
    for warning in report["warnings"]:
        log.warning("%s", warning)


def _write_splits(corpus: Corpus, settings: CorpusSettings, output: str, inputs: list[Path]) -> None:
    """Writes each split to its own file, once all those files are known to be safe to write."""
    file_names = _file_names_of_splits(list(corpus), output)
    for file_name in file_names.values():
        _check_pairs_output(file_name, inputs)
    for split_name, file_name in file_names.items():
        split = corpus[split_name]
        with _output_as_private_as(inputs, file_name) as stream, progress("Writing", len(split)) as bar:
            for batch in split.batches():
                pairs = zip(batch["source"], batch["target"], strict=True)
                stream.writelines(_pair_line(source, target, settings) for source, target in pairs)
                bar.update(len(batch["source"]))
        if len(corpus) > 1:
            log.info("The %s split is in %s.", split_name, "standard output" if file_name == "-" else file_name)


def _file_names_of_splits(split_names: list[str], output: str) -> dict[str, str]:
    """Returns the file that each split goes to.

    Beside `clean.jsonl`, the test split goes to `clean.test.jsonl`, so that the folder reads as the same splits again.
    """
    path = Path(output).expanduser()
    if output == "-" or is_pipe_or_device(path):
        if len(split_names) > 1:
            log.warning("Only the %s split is written. To get the others too, give --output a file.", split_names[0])
        return {split_names[0]: output}
    file_names = {name: str(path.with_suffix(f".{name}{path.suffix}")) for name in split_names}
    if "train" in file_names:
        file_names["train"] = output
    return file_names


def run_rate(arguments: Namespace) -> None:
    """Writes a corpus's training pairs with a model's score for each, or only those that reach --min_score."""
    check_search(None, arguments.batch_size)
    if arguments.min_score is not None and math.isnan(arguments.min_score):
        raise InputError("--min_score must be a number, such as -2.")
    from transloom.storage.loading import load_for_translating  # only now, because `corpus` needs no torch

    model = load_for_translating(arguments.model, arguments.device, arguments.trust_remote_code)
    translator = Translator(for_corpus(model, arguments.source_lang, arguments.target_lang))
    settings = settings_for_model(arguments, translator.config)
    inputs = corpus_paths(arguments.corpus, settings)
    _check_pairs_output(arguments.output, inputs)
    pairs = read_pairs_to_rate(arguments.corpus, settings)

    too_long_count = 0
    written_count = 0
    with _output_as_private_as(inputs, arguments.output) as stream:
        for pair in rate_pairs(translator, pairs, arguments.batch_size):
            if pair.score is None:
                too_long_count += 1
            if pair.reaches(arguments.min_score):
                stream.write(_pair_line(pair.source, pair.target, settings, score=pair.score))
                written_count += 1
    log.info("Training pairs: %d. Too long to rate: %d. Written: %d.", len(pairs), too_long_count, written_count)


def _check_pairs_output(name: str | None, inputs: Iterable[Path]) -> None:
    """Refuses what `check_output` does, and a name whose ending promises another format than JSON Lines."""
    if name and Path(name).suffix.lower() in _OTHER_FORMATS_SUFFIXES:
        raise InputError(f"--output writes plain JSON Lines, so give {name} the ending .jsonl.")
    check_output(name, inputs)


@contextmanager
def _output_as_private_as(inputs: list[Path], name: str | None) -> Iterator[IO[str]]:
    """Opens an output for a copy of a corpus, which nobody may read who cannot read the corpus's own files."""
    umask = umask_for(inputs, Path(name or "-").expanduser())
    with withholding(umask), output_to(name) as stream:
        yield stream


def _pair_line(source: str, target: str, settings: ReadSettings, **other_fields: Any) -> str:
    """Returns a pair as a line of JSON, in the layout of the Hub's translation datasets."""
    if settings.source_lang == settings.target_lang:
        translation = {"source": source, "target": target}
    else:
        translation = {settings.source_lang: source, settings.target_lang: target}
    return json_line({"translation": translation, **other_fields}) + "\n"
