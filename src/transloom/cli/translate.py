"""The `transloom translate` command. It streams lines itself, and leaves documents to `documents.py`."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.common.progress import progress
from transloom.evaluation.foreign import ForeignModel, load_any_model
from transloom.text.wrapping import HEAD_LINES, wrap_column
from transloom.translation.document_formats import UNHANDLED_SUFFIXES, format_of
from transloom.translation.limits import check_search
from transloom.translation.lines import sample_lines, search_lines
from transloom.translation.memory_file import load_memory
from transloom.translation.results import Translation
from transloom.translation.review import Review, review_fields
from transloom.translation.translator import Translator

from .inputs import (
    in_asked_direction,
    in_named_direction,
    load_translator,
    named_file,
    reference_paths,
    refuse_other_language,
    settings_of,
)
from .lines import line_margins, read_line_groups
from .outputs import check_output, json_line, output_to, protect_translations, refuse_localisation_file

log = logging.getLogger(__name__)

MIN_SUMMARY_LINES = 5  # fewer lines than this, from a pipe or the keyboard, get no summary


def run(arguments: Namespace) -> None:
    _check_search_flags(arguments)
    input_file = named_file(arguments.input)
    is_folder = input_file is not None and input_file.path.is_dir()
    format_name = None if is_folder else _document_format(input_file, arguments)
    has_documents = is_folder or format_name is not None
    _check_document_flags(arguments, input_file, format_name, is_folder)
    if not is_folder:
        check_output(arguments.output, [input_file.path if input_file else sys.stdin])

    model = load_any_model(arguments.model, arguments.device, arguments.trust_remote_code, arguments.ensemble)
    if isinstance(model, ForeignModel):
        _translate_with_foreign_model(model, has_documents, arguments)
        return
    if arguments.prefix:
        raise InputError("--prefix is for a model of another architecture, such as T5. Give --target_lang.")
    if (has_documents and format_name != "text") or arguments.memory:
        model = in_named_direction(arguments.model, arguments, model)
    elif arguments.source_lang or arguments.target_lang or model.config.directions:
        # Otherwise each line may still choose a published model's target, with a tag.
        model = in_asked_direction(arguments, model)
    translator = load_translator(arguments, model)
    settings = settings_of(model.config, "utf-8")
    if arguments.memory:
        translator = translator.with_memory(load_memory(arguments.memory, settings))

    if input_file and has_documents:
        from .documents import DocumentJob  # lines must work without documents/

        job = DocumentJob(translator, arguments)
        if format_name:
            job.translate_file(input_file, format_name)
        else:
            job.translate_folder(input_file.path, Path(arguments.output).expanduser())
    else:
        check_output(arguments.output, reference_paths(arguments, translator.config))
        protect_translations(named_file(arguments.output), None, "json" if arguments.json else "text", settings)
        _translate_lines(translator, input_file, arguments)


def _document_format(file: File | None, arguments: Namespace) -> str | None:
    """Returns the input's format, or None if it streams as lines. It refuses a structured file of no known format."""
    if arguments.format or file is None:
        return None if arguments.format == "text" else arguments.format
    if file.suffix in UNHANDLED_SUFFIXES:
        raise InputError(
            f"{file} is a {file.suffix[1:].upper()} file, which translate does not handle. Save it in a format that "
            "--format lists, such as .docx, .csv or .json. To read it line by line, markup and all, give --format text."
        )
    format_name = format_of(file.suffix)
    if format_name == "text" and not wrap_column(_head_of(file, arguments.encoding)):
        return None
    return format_name


def _head_of(file: File | None, encoding: str) -> list[str]:
    """Returns a file's first lines, or none of a pipe, which can be read only once."""
    return list(islice(file.lines(encoding), HEAD_LINES)) if file and file.path.is_file() else []


def _check_search_flags(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size, 1 if arguments.n_best is None else arguments.n_best)
    if arguments.sample and arguments.beam_size:
        raise InputError("--sample draws tokens at random, so it takes no --beam_size.")
    if not arguments.sample and (arguments.seed is not None or arguments.temperature is not None):
        raise InputError("--seed and --temperature need --sample. Beam search has no chance in it.")


def _check_document_flags(arguments: Namespace, file: File | None, format_name: str | None, is_folder: bool) -> None:
    if arguments.column and not is_folder and format_name not in ("csv", "tsv"):
        raise InputError("--column is for a table: a .csv or .tsv file, or --format csv or tsv.")
    suffix = Path(arguments.output or "").suffix.lower()
    if suffix in (".docx", ".doc", ".odt", ".pdf", ".xlsx") and suffix != f".{format_name}":
        raise InputError(f"{arguments.output} would be misnamed: translate keeps a file's format, and converts none.")
    if not is_folder and format_name is None:
        return
    if file is None or (file.path.exists() and not (is_folder or file.path.is_file())):
        raise InputError(
            f"--format {format_name} reads its file more than once, so give it with --input, as an ordinary file."
        )
    if arguments.n_best or arguments.sample:
        kind = "hard-wrapped text" if format_name == "text" else "a folder" if is_folder else "a document"
        raise InputError(f"{file} is {kind}, so it takes no --n_best or --sample. To read lines, give --format text.")
    if arguments.output in (None, "-") and (
        is_folder or (format_name == "docx" and sys.stdout.isatty() and not arguments.json)
    ):
        raise InputError(f"Give --output, to say where the translation of {file} goes.")


def _translate_lines(translator: Translator, file: File | None, arguments: Namespace) -> None:
    is_typed = file is None and sys.stdin.isatty()
    if is_typed:
        log.info("Type a line at a time. End with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    total = None
    margins: Iterator[tuple[str, str] | None] = repeat(None)
    if file and file.path.is_file():
        refuse_other_language(file, _head_of(file, arguments.encoding), translator.config, arguments)
        total = sum(1 for _ in file.lines(arguments.encoding))
        if file.suffix == ".txt" and not (arguments.format or arguments.json or arguments.n_best):
            margins = line_margins(file, arguments.encoding)

    review, line_number = Review(), 0
    with output_to(arguments.output) as output, progress("Translating", total, "lines", disable=is_typed) as bar:
        for translations in _translated_groups(translator, arguments):
            for translation in translations:
                line_number += 1
                if margin := next(margins):
                    output.write(translation.text.strip().join(margin))
                else:
                    output.writelines(f"{row}\n" for row in _rows(line_number, translation, arguments))
                review.add(f"Line {line_number}", translation)
            output.flush()
            bar.update(len(translations))
    if file or line_number >= MIN_SUMMARY_LINES:
        review.log_summary("Lines")


def _translate_with_foreign_model(model: ForeignModel, has_documents: bool, arguments: Namespace) -> None:
    """Gives each line whole to a model of another architecture, which has none of our text handling."""
    flags = [
        f"--{name}"
        for name in ("glossary", "memory", "protect", "split", "n_best", "json", "sample")
        if getattr(arguments, name)
    ]
    if flags or has_documents:
        raise InputError(
            f"{arguments.model} is a {model.config.model_type} model, which translates only plain lines. "
            f"{flags[0] if flags else 'A document'} needs a Transloom or a Marian model."
        )
    refuse_localisation_file(arguments.output or "-")
    if not model.has_language_tokens and (arguments.source_lang or arguments.target_lang):
        raise InputError(f"{arguments.model} has no tokens for languages. If it has several, choose one with --prefix.")
    if model.config.model_type == "t5" and not arguments.prefix:
        log.warning('T5 is usually told its task, as with --prefix "translate English to German: ".')
    model.choose_direction(arguments.source_lang, arguments.target_lang)
    lines_before = 0
    with output_to(arguments.output) as output, progress("Translating", unit="lines") as bar:
        for lines in read_line_groups(arguments.input, arguments.encoding):
            texts = [arguments.prefix + line if line.strip() else "" for line in lines]
            model.refuse_long(texts, lines_before)
            translations = model.translate(texts, arguments.beam_size or model.BEAM_SIZE, arguments.batch_size)
            output.writelines(f"{translation}\n" for translation in translations)
            output.flush()
            lines_before += len(lines)
            bar.update(len(lines))


def _translated_groups(translator: Translator, arguments: Namespace) -> Iterator[list[Translation]]:
    """Returns the stream of the input's translations, searched or sampled as the flags say."""
    groups = read_line_groups(arguments.input, arguments.encoding)
    n_best = arguments.n_best or 1
    options: dict[str, Any] = {"batch_size": arguments.batch_size, "split": arguments.split}
    if not arguments.sample:
        return search_lines(translator, groups, n_best=n_best, beam_size=arguments.beam_size, **options)
    temperature = 1.0 if arguments.temperature is None else arguments.temperature
    return sample_lines(translator, groups, n_best, seed=arguments.seed or 0, temperature=temperature, **options)


def _rows(line_number: int, translation: Translation, arguments: Namespace) -> list[str]:
    """Returns the rows to print for one line of input."""
    if arguments.json:
        candidates = [asdict(candidate) for candidate in translation.candidates]
        return [json_line({"line": line_number, **review_fields(translation), "candidates": candidates})]
    if arguments.n_best:
        return [f"{line_number}\t{candidate.score:.4f}\t{candidate.text}" for candidate in translation.candidates]
    return [translation.text]
