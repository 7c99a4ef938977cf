"""`transloom translate` for a document, or for a folder of them."""

import logging
import re
import shutil
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple, TextIO, cast

from tqdm import tqdm

from transloom.common.atomic import written_atomically
from transloom.common.errors import InputError
from transloom.common.files import File, WholeText
from transloom.common.progress import progress
from transloom.corpus.parts import first_names
from transloom.documents.document import Document, DocumentSettings, open_document, texts_of, translate_in_windows
from transloom.documents.markdown import linked_fragments
from transloom.documents.passage import TranslatedPassage, without_tags
from transloom.translation.document_formats import FORMATS, format_of
from transloom.translation.review import Review, review_fields
from transloom.translation.translator import Translator

from .inputs import named_file, reference_paths, refuse_other_language
from .outputs import check_output, has_content, json_line, output_to, protect_translations

log = logging.getLogger(__name__)

# These have a document's ending, but are read by programs.
_FOR_PROGRAMS = re.compile(
    r"(requirements.*|constraints|robots|CMakeLists)\.txt|(package(-lock)?|[jt]sconfig.*|composer|manifest)\.json"
)


class _Task(NamedTuple):
    """A document that has been read and checked, and the name of its output. None is standard output."""

    file: File
    document: Document
    output: str | None
    name: str = ""  # its path within its folder


class DocumentJob:
    """Translates the documents of one command, with one progress bar and one summary."""

    def __init__(self, translator: Translator, arguments: Namespace) -> None:
        self._translator, self._arguments = translator, arguments
        self._settings = DocumentSettings(
            source_lang=translator.config.source_lang or "",
            target_lang=translator.config.target_lang or "",
            encoding=arguments.encoding,
            column=arguments.column,
            joins_lines=arguments.format != "text",
        )
        self._references = reference_paths(arguments, translator.config)
        self._review = Review()

    def translate_file(self, file: File, format_name: str) -> None:
        task = self._read(file, format_name, self._arguments.output)
        with progress("Translating", len(task.document.passages), "passages") as bar:
            # For plain text, the rows of --json take the translation's place, whether the text is wrapped or not.
            if self._arguments.json and (format_name == "text" or not named_file(task.output)):
                with output_to(task.output) as rows:
                    self._translate(task, bar, rows)
            else:
                self._translate_and_write(task, bar)
        self._review.log_summary("Passages")

    def translate_folder(self, folder: Path, output: Path) -> None:
        """Gives each document its translation under the same name. One that is refused does not hold up the others."""
        formats = {name: self._format_in_folder(name) for name in _names_in_folder(folder, output)}
        if not any(formats.values()):
            raise InputError(f"{folder} holds no document. The known endings: {', '.join(_known_suffixes())}.")
        markdown_files = [File(folder / name) for name, format_name in formats.items() if format_name == "markdown"]
        self._settings = replace(
            self._settings, linked_fragments=_all_fragments(markdown_files, self._settings.encoding)
        )

        tasks, refusals = [], []
        for name, format_name in formats.items():
            try:
                if format_name:
                    tasks.append(self._read(File(folder / name), format_name, str(output / name))._replace(name=name))
            except InputError as error:
                refusals.append(str(error))
        with progress("Translating", sum(len(task.document.passages) for task in tasks), "passages") as bar:
            for task in tasks:
                try:
                    self._translate_and_write(task, bar)
                except InputError as error:
                    refusals.append(str(error))
        _copy_missing([name for name, format_name in formats.items() if not format_name], folder, output)
        self._review.log_summary("Passages")
        if refusals:
            raise InputError("\n".join([f"Documents that were not translated: {len(refusals)}.", *refusals]))

    def _format_in_folder(self, name: str) -> str | None:
        """Returns a file's format, or None if it is only copied, as a table is unless --column says what to do."""
        format_name = format_of(Path(name).suffix.lower())
        if forced := self._arguments.format:
            format_name = forced if format_name in (None, "text", forced) else None
        if _FOR_PROGRAMS.fullmatch(Path(name).name):
            return None
        return None if format_name in ("csv", "tsv") and not self._arguments.column else format_name

    def _read(self, file: File, format_name: str, output_name: str | None) -> _Task:
        """Parses a document, and refuses it if it is in another language, or if its output would lose anything."""
        output = named_file(output_name)
        check_output(output_name, [file.path, *self._references])
        protect_translations(output, file, format_name, self._settings)
        settings = self._settings
        if FORMATS[format_name].is_keyed and has_content(output):
            settings = replace(settings, existing_output=output)
        document = open_document(format_name, file, settings)
        try:
            texts = texts_of(document.passages)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        refuse_other_language(file, texts, self._translator.config, self._arguments)
        return _Task(file, document, output_name)

    def _translate_and_write(self, task: _Task, bar: tqdm) -> None:
        with output_to(task.output) as output:  # opened first, so that a bad path fails before the long work
            content = task.document.write(self._translate(task, bar, sys.stdout))
            cast(TextIO, output).buffer.write(content)

    def _translate(self, task: _Task, bar: tqdm, rows: IO[str]) -> list[TranslatedPassage]:
        """Returns a document's translated passages. Meanwhile it reports each, with --json as a row too."""
        options = {name: getattr(self._arguments, name) for name in ("beam_size", "batch_size", "split")}
        results: list[TranslatedPassage] = []
        try:
            for window in translate_in_windows(task.document, self._translator, **options):
                for result in window:
                    self._review.add(", ".join(filter(None, [task.name, result.passage.place])), result.translation)
                    if self._arguments.json:
                        print(json_line(_as_row(task, result)), file=rows)
                results += window
                bar.update(len(window))
        except InputError as error:
            raise InputError(f"{task.file}: {error}") from None
        return results


def _as_row(task: _Task, result: TranslatedPassage) -> dict[str, object]:
    passage = result.passage
    place = {"file": task.name or task.file.name, "line": passage.line or None, "place": passage.place}
    return {**place, "source": without_tags(passage.source), **review_fields(result.translation)}


def _known_suffixes() -> list[str]:
    return [suffix for entry in FORMATS.values() for suffix in entry.suffixes]


def _names_in_folder(folder: Path, output: Path) -> list[str]:
    """Returns the path within a folder of each of its files, but for hidden ones, links, and the output's own."""
    if output.exists() and not output.is_dir():
        raise InputError(f"{folder} is a folder, so --output must be one too, and {output} is not.")
    if folder.resolve().is_relative_to(output.resolve()):
        raise InputError(
            f"The translations in {output} could replace the documents in {folder}. Choose another folder."
        )
    output_is_inside = output.resolve().is_relative_to(folder.resolve())
    names = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "~$")) for part in name.parts)  # ~$ starts Word's lock files
        is_output = output_is_inside and path.resolve().is_relative_to(output.resolve())
        if path.is_file() and not (path.is_symlink() or is_hidden or is_output):
            names.append(name.as_posix())
    return names


def _all_fragments(files: list[File], encoding: str) -> frozenset[str]:
    fragments: set[str] = set()
    for file in files:
        with suppress(InputError):  # it is reported when the file's turn comes
            fragments |= linked_fragments(WholeText.read(file, encoding).text)
    return frozenset(fragments)


def _copy_missing(names: list[str], folder: Path, output: Path) -> None:
    """Copies the files that are no documents, such as images. One that is there may have been translated by hand."""
    for name in names:
        if not (output / name).exists():
            with written_atomically(output / name) as draft:
                shutil.copy(folder / name, draft)
    if names:
        log.info("Not translated, and copied where the output lacked them: %s", first_names(names))
