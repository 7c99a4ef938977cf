"""`transloom translate`"""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.common.progress import progress
from transloom.corpus.settings import ReadSettings
from transloom.translation.limits import SentenceTooLongError, check_search
from transloom.translation.results import Translation
from transloom.translation.translator import Translator

from .console import json_line
from .lines import read_line_groups
from .outputs import LOCALISATION_FORMATS, check_output, output_to
from .translating import glossary_paths, load_translator, settings_of

log = logging.getLogger(__name__)

_STRUCTURED = {
    ".html", ".htm", ".xhtml", ".xml", ".svg", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".tex", ".rtf", ".ipynb",
    ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".ini", ".csv", ".tsv", ".tab", ".parquet", ".arrow",
    ".srt", ".vtt", ".ass", ".ssa", ".sbv", ".ttml", ".tmx", ".tbx", ".mqxliff", ".mo", ".ts", ".properties",
    ".strings", ".xcstrings", ".resx", ".arb", ".ftl", ".pdf", ".epub", ".doc", ".docx", ".xls", ".xlsx", ".xlsm",
    ".ppt", ".pptx", ".odt", ".ods", ".odp", ".zip", ".jsonc", ".json5", ".plist", ".sub", ".php", ".js", ".jsx",
    ".tsx", ".vue", ".css", ".py",
}  # fmt: skip


def run(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size, 1 if arguments.n_best is None else arguments.n_best)
    if arguments.sample and arguments.beam_size:
        raise InputError("--sample draws tokens at random, so it takes no --beam_size.")
    if not arguments.sample and (arguments.seed, arguments.temperature) != (None, None):
        raise InputError("--seed and --temperature need --sample. Beam search has no chance in it.")
    file = None if arguments.input in (None, "-") else File(Path(arguments.input).expanduser())
    format_name = arguments.format or _format_of(file)
    check_output(arguments.output, [file.path if file else sys.stdin])
    translator = load_translator(arguments)
    check_output(arguments.output, glossary_paths(arguments, translator.config))
    if arguments.output not in (None, "-"):
        settings = settings_of(translator.config, arguments.encoding)
        _refuse_to_lose_reviews(File(Path(arguments.output).expanduser()), file, format_name, settings)
    if format_name == "text":
        _translate_lines(translator, arguments)
    elif file:
        _fill_in(file, format_name, translator, arguments)
    else:
        raise InputError(f"--format {format_name} reads its file more than once, so give it with --input.")


def _format_of(file: File | None) -> str:
    if file and file.suffix in _STRUCTURED:
        raise InputError(
            f"{file} is a {file.suffix} file, which translate does not handle: its markup would be translated too. "
            "It takes plain text, PO and XLIFF. To read it line by line all the same, give --format text."
        )
    return LOCALISATION_FORMATS.get(file.suffix, "text") if file else "text"


def _refuse_to_lose_reviews(output: File, given: File | None, format_name: str, settings: ReadSettings) -> None:
    output_format = LOCALISATION_FORMATS.get(output.suffix, format_name)
    if output_format != "text" and output.path.is_file() and output.path.stat().st_size:
        from transloom.documents.reviews import refuse_to_lose_reviews  # only now, as in `_fill_in`

        refuse_to_lose_reviews(output, given if format_name == output_format else None, output_format, settings)


def _fill_in(file: File, format_name: str, translator: Translator, arguments: Namespace) -> None:
    from transloom.documents import po, units, xliff  # only now, because plain text needs no parser

    if arguments.n_best or arguments.json or arguments.sample:
        raise InputError(f"{file} is a localisation file, so it takes no --n_best, --json or --sample.")
    options = {name: getattr(arguments, name) for name in ("beam_size", "batch_size", "split")}
    job = units.Job(file, settings_of(translator.config, arguments.encoding), translator, options)
    with output_to(arguments.output) as output:
        text, count = (po.fill_po if format_name == "po" else xliff.fill_xliff)(job)
        output.write(text)
    log.info("Units filled in and marked for review: %d.", count)


def _translate_lines(translator: Translator, arguments: Namespace) -> None:
    groups = read_line_groups(arguments.input, arguments.encoding)
    typed = arguments.input in (None, "-") and sys.stdin.isatty()
    if typed:
        log.info("Type a line at a time. End with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    done = 0
    with output_to(arguments.output) as output, progress("Translating", unit="lines", disable=typed) as bar:
        for lines in groups:
            try:
                translations = _translate(translator, lines, done, arguments)
            except SentenceTooLongError as error:
                raise SentenceTooLongError(done + error.index, "Line", error.limit) from None
            for number, translation in enumerate(translations, start=done + 1):
                output.writelines(f"{row}\n" for row in _rows(number, translation, arguments))
                for warning in translation.warnings:
                    log.warning("Line %d: %s", number, warning)
            output.flush()
            done += len(lines)
            bar.update(len(lines))


def _translate(translator: Translator, lines: list[str], done: int, arguments: Namespace) -> list[Translation]:
    common, count = {"batch_size": arguments.batch_size, "split": arguments.split}, arguments.n_best or 1
    if not arguments.sample:
        return translator.search(lines, n_best=count, beam_size=arguments.beam_size, **common)
    temperature = 1.0 if arguments.temperature is None else arguments.temperature
    repeated = [line for line in lines for _ in range(count)]
    try:
        drawn = translator.sample(
            repeated, seed=arguments.seed or 0, temperature=temperature, first_line=done * count, **common
        )
    except SentenceTooLongError as error:
        raise SentenceTooLongError(error.index // count, limit=error.limit) from None
    groups = (drawn[start : start + count] for start in range(0, len(drawn), count))
    return [
        Translation(
            [sample.candidates[0] for sample in group],
            list(dict.fromkeys(warning for sample in group for warning in sample.warnings)),
        )
        for group in groups
    ]


def _rows(number: int, translation: Translation, arguments: Namespace) -> Iterator[str]:
    if arguments.json:
        yield json_line({"line": number, "text": translation.text, **asdict(translation)})
    elif arguments.n_best:
        yield from (f"{number}\t{candidate.score:.4f}\t{candidate.text}" for candidate in translation.candidates)
    else:
        yield translation.text
