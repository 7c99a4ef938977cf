"""The commands that read a corpus and write its pairs as JSON Lines: `corpus` cleans them, and `rate` scores them."""

import json
import logging
import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from transloom.common.errors import InputError
from transloom.common.progress import progress
from transloom.corpus.locate import corpus_paths
from transloom.corpus.mixture import Mixture, input_paths, inspect_mixture
from transloom.corpus.parts import SUFFIXES
from transloom.corpus.privacy import umask_for, withholding
from transloom.corpus.report import corpus_report, long_form
from transloom.corpus.settings import CORPUS_SETTINGS, MixtureSettings
from transloom.corpus.splits import Split
from transloom.corpus.whole_documents import DEFAULT_COLUMN, document_files
from transloom.evaluation.rating import rate_pairs, read_pairs_to_rate
from transloom.text.languages import Direction
from transloom.translation.limits import check_search
from transloom.translation.translator import Translator

from .inputs import for_corpus, settings_for_model, settings_from
from .outputs import check_output, is_pipe_or_device, json_line, output_to, print_json

log = logging.getLogger(__name__)

# A file of JSON Lines with one of these endings would later be read as something else.
_OTHER_FORMATS_SUFFIXES = {*SUFFIXES, ".pot", ".gz", ".zip"} - {".jsonl", ".ndjson", ".json"}


def run_corpus(arguments: Namespace) -> None:
    """Reads and cleans a corpus, prints the report on it, and with --output writes the pairs that were kept."""
    settings = settings_from(arguments, MixtureSettings)
    inputs: list[Path] = []
    if arguments.output:
        inputs = [path for name in CORPUS_SETTINGS for path in input_paths(name, settings)]
        _check_pairs_output(arguments.output, inputs)  # before the long work

    mixture = inspect_mixture(settings)
    report = corpus_report(mixture)
    if arguments.output:
        _write_splits(mixture, arguments.output, inputs)
    if arguments.json:
        print_json(report)
    elif arguments.output != "-":
        print(long_form(report), flush=True)
    for warning in report["warnings"]:
        log.warning("%s", warning)


def _write_splits(mixture: Mixture, output: str, inputs: list[Path]) -> None:
    """Writes each split of each language pair to its own file, once all those files are known to be safe to write."""
    files = []
    for pair, corpus in mixture.corpora.items():
        pair_output = output if len(mixture.corpora) == 1 else _file_name_of_pair(pair, output)
        for split_name, file_name in _file_names_of_splits(list(corpus), pair_output).items():
            _check_pairs_output(file_name, inputs)
            files.append((pair, split_name, file_name))
    for pair, split_name, file_name in files:
        with _output_as_private_as(inputs, file_name) as stream:
            stream.writelines(_split_lines(mixture.split(split_name, pair), pair))
        if len(files) > 1:
            log.info("The %s split is in %s.", split_name, "standard output" if file_name == "-" else file_name)


def _split_lines(split: Split, pair: Direction) -> Iterator[str]:
    """Yields each pair with its row's other columns and, if its file is a document, with that file's name."""
    documents = document_files(split.origin)
    with progress("Writing", len(split)) as bar:
        for batch in split.batches():
            columns = (batch[name] for name in ("source", "target", "other_columns", "part"))
            for source, target, cells, part in zip(*columns, strict=True):
                others = {DEFAULT_COLUMN: documents[part]} if part in documents else {}
                yield _pair_line(source, target, pair, others | json.loads(cells or "{}"))
            bar.update(len(batch["source"]))


def _file_name_of_pair(pair: Direction, output: str) -> str:
    """Returns `clean.de-hsb.jsonl` for `clean.jsonl`."""
    path = Path(output).expanduser()
    if output == "-" or is_pipe_or_device(path):
        raise InputError("Each two languages are written to a file of their own, so give --output a file's name.")
    return str(path.with_suffix(f".{pair}{path.suffix or '.jsonl'}"))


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

    direction = Direction(settings.source_lang, settings.target_lang)
    too_long_count = 0
    written_count = 0
    with _output_as_private_as(inputs, arguments.output) as stream:
        for pair in rate_pairs(translator, pairs, arguments.batch_size):
            if pair.score is None:
                too_long_count += 1
            if pair.reaches(arguments.min_score):
                stream.write(_pair_line(pair.source, pair.target, direction, {"score": pair.score}))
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


def _pair_line(source: str, target: str, direction: Direction, other_fields: dict[str, Any]) -> str:
    """Returns a pair as a line of JSON, in the layout of the Hub's translation datasets."""
    if direction.source == direction.target:
        translation = {"source": source, "target": target}
    else:
        translation = {direction.source: source, direction.target: target}
    others = {name: value for name, value in other_fields.items() if name != "translation"}
    return json_line({"translation": translation, **others}) + "\n"
