"""The `transloom translate` command, which takes lines of text or a document."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.common.progress import progress
from transloom.corpus.settings import ReadSettings
from transloom.translation.document_formats import format_of, formats_for, is_localisation
from transloom.translation.limits import check_search
from transloom.translation.lines import sample_lines, search_lines
from transloom.translation.results import Translation
from transloom.translation.translator import Translator

from .inputs import glossary_paths, in_asked_direction, in_named_direction, load_translator, settings_of
from .lines import read_line_groups
from .outputs import check_output, json_line, output_to, refuse_localisation_file

if TYPE_CHECKING:
    from transloom.evaluation.foreign import ForeignModel

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    _check_search_flags(arguments)
    input_file = _named_file(arguments.input)
    format_name = arguments.format or _format_by_suffix(input_file)
    if format_name != "text":
        _check_document_flags(arguments, input_file)
    check_output(arguments.output, [input_file.path if input_file else sys.stdin])

    from transloom.evaluation.foreign import ForeignModel  # only now, so that a wrong flag does not wait for torch
    from transloom.evaluation.models import load_any_model

    model = load_any_model(arguments.model, arguments.device, arguments.trust_remote_code, arguments.ensemble)
    if isinstance(model, ForeignModel):
        _translate_with_foreign_model(model, format_name, arguments)
        return
    if arguments.prefix:
        raise InputError("--prefix is for a model of another architecture, such as T5. Give --target_lang.")
    if format_name != "text":
        model = in_named_direction(arguments.model, arguments, model)
    elif arguments.source_lang or arguments.target_lang or model.config.directions:
        # Otherwise each line may still choose a published model's target, with a tag.
        model = in_asked_direction(arguments, model)
    translator = load_translator(arguments, model)
    settings = settings_of(translator.config, arguments.encoding)
    check_output(arguments.output, glossary_paths(arguments, translator.config))
    if output_file := _named_file(arguments.output):
        _protect_reviews(output_file, input_file, format_name, settings)

    if input_file and format_name != "text":
        _translate_document(translator, input_file, format_name, settings, arguments)
    else:
        _translate_lines(translator, arguments)


def _named_file(name: str | None) -> File | None:
    """Returns the file that a flag names, or None for standard input or output."""
    if name is None or name == "-":
        return None
    return File(Path(name).expanduser())


def _format_by_suffix(file: File | None) -> str:
    """Returns the input's format, and refuses a structured file that this command does not handle."""
    if file is None:
        return "text"
    format_name = format_of(file.suffix)
    if format_name is None or format_name not in formats_for("translate"):
        raise InputError(
            f"{file} is a {file.suffix} file, which translate does not handle: its markup would be translated too. "
            "It takes plain text, PO and XLIFF. To read it line by line all the same, give --format text."
        )
    return format_name


def _check_search_flags(arguments: Namespace) -> None:
    check_search(arguments.beam_size, arguments.batch_size, 1 if arguments.n_best is None else arguments.n_best)
    if arguments.sample and arguments.beam_size:
        raise InputError("--sample draws tokens at random, so it takes no --beam_size.")
    if not arguments.sample and (arguments.seed is not None or arguments.temperature is not None):
        raise InputError("--seed and --temperature need --sample. Beam search has no chance in it.")


def _check_document_flags(arguments: Namespace, file: File | None) -> None:
    if file is None:
        raise InputError(f"--format {arguments.format} reads its file more than once, so give it with --input.")
    if arguments.n_best or arguments.json or arguments.sample:
        raise InputError(f"{file} is a localisation file, so it takes no --n_best, --json or --sample.")


def _protect_reviews(output: File, input_file: File | None, input_format: str, settings: ReadSettings) -> None:
    """Refuses to replace a localisation file that holds reviewed translations, unless the input has them too."""
    output_format = format_of(output.suffix)
    if output_format is None or not is_localisation(output_format):
        output_format = input_format
    if is_localisation(output_format) and output.path.is_file() and output.path.stat().st_size:
        from transloom.documents.localisation import refuse_to_lose_reviews  # plain text must work without documents/

        refuse_to_lose_reviews(output, input_file if input_format == output_format else None, output_format, settings)


def _translate_document(
    translator: Translator, file: File, format_name: str, settings: ReadSettings, arguments: Namespace
) -> None:
    from transloom.documents.document import translate_file  # plain text must work without documents/

    options = {"beam_size": arguments.beam_size, "batch_size": arguments.batch_size, "split": arguments.split}
    with output_to(arguments.output) as output:  # opened first, so that a bad path fails before the long work
        content = translate_file(file, format_name, settings, translator, **options)
        cast(TextIO, output).buffer.write(content)


def _translate_lines(translator: Translator, arguments: Namespace) -> None:
    is_typed = arguments.input in (None, "-") and sys.stdin.isatty()
    if is_typed:
        log.info("Type a line at a time. End with Ctrl-D (on Windows, Ctrl-Z and Enter).")
    line_number = 0
    with output_to(arguments.output) as output, progress("Translating", unit="lines", disable=is_typed) as bar:
        for translations in _translated_groups(translator, arguments):
            for translation in translations:
                line_number += 1
                output.writelines(f"{row}\n" for row in _rows(line_number, translation, arguments))
                for warning in translation.warnings:
                    log.warning("Line %d: %s", line_number, warning)
            output.flush()
            bar.update(len(translations))


def _translate_with_foreign_model(model: "ForeignModel", format_name: str, arguments: Namespace) -> None:
    """Gives each line whole to a model of another architecture, which has none of our text handling."""
    flags = [
        f"--{name}" for name in ("glossary", "protect", "split", "n_best", "json", "sample") if getattr(arguments, name)
    ]
    if flags or format_name != "text":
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
        return [json_line({"line": line_number, "text": translation.text, **asdict(translation)})]
    if arguments.n_best:
        return [f"{line_number}\t{candidate.score:.4f}\t{candidate.text}" for candidate in translation.candidates]
    return [translation.text]
