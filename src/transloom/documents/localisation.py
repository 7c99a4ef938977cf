"""What PO and XLIFF files share. They state their languages, and hold people's translations, which must not be lost."""

import logging
from typing import NamedTuple, Protocol

from transloom.common.errors import InputError, setting
from transloom.common.files import File
from transloom.corpus.readers.pair import direction
from transloom.corpus.settings import ReadSettings
from transloom.text.languages import parse_language
from transloom.translation.document_formats import document_class
from transloom.translation.line_breaks import on_one_line
from transloom.translation.results import combined

from .passage import TranslatedPassage

log = logging.getLogger(__name__)

NOTE_PREFIX = "Transloom:"


class StoredTranslation(NamedTuple):
    """A translation that a localisation file already holds."""

    text: str
    is_reviewed: bool


class LocalisationFormat(Protocol):
    """What the class of a localisation format provides, beyond what every `Document` does."""

    @staticmethod
    def stored_translations(file: File, settings: ReadSettings) -> list[StoredTranslation]:
        """Returns every translation in a file."""

    @staticmethod
    def merge_advice(output: File, input_file: File | None) -> str:
        """Returns a sentence that tells the user how to bring the output's translations into the input."""


def check_languages(file: File, stated_source: str, stated_target: str, settings: ReadSettings) -> None:
    """Refuses a file that states other languages, or another script, than the model's. It may state none."""
    if direction(stated_source, stated_target, settings) != 1:
        from_source = f" from {stated_source}" if stated_source else ""
        into_target = f" into {stated_target}" if stated_target else ""
        raise InputError(
            f"{file} is to be translated{from_source}{into_target}, "
            f"but the model translates {settings.source_lang} to {settings.target_lang}. "
            "If the file's languages are wrong, correct or clear them."
        )
    file_target = parse_language(stated_target)
    model_target = parse_language(settings.target_lang)
    if file_target and model_target and file_target.usual_script != model_target.usual_script:
        raise InputError(
            f"{file} is to be in the script {file_target.usual_script}, but the model's target, "
            f"{settings.target_lang}, means {model_target.usual_script}. Clear the file's language to fill it anyway."
        )


def note_for_reviewer(results: list[TranslatedPassage]) -> str:
    """Returns one line that says where a unit's translation is from, how sure the model is of it, and what is wrong."""
    whole = combined([result.translation for result in results], [])
    facts = [f"Score {whole.weakest.score:.2f}."] if whole.weakest else []
    if whole.is_reused:
        facts.append("Partly from memory." if whole.weakest else "From memory: an exact match.")
    return on_one_line(" ".join([NOTE_PREFIX, *(facts or ["Copied."]), *whole.warnings]))


def log_filled_units(count: int) -> None:
    log.info("Units filled in and marked for review: %d.", count)


def refuse_to_lose_reviews(output: File, input_file: File | None, format_name: str, settings: ReadSettings) -> None:
    """Refuses to replace an output that holds a reviewed translation which the input lacks.

    `input_file` is None if the input has another format, and so carries no translation over.
    """
    file_format: LocalisationFormat = document_class(format_name)
    try:
        stored = file_format.stored_translations(output, settings)
    except InputError as error:
        raise InputError(
            f"{output} may hold reviewed translations, so choose another {setting('output')}. {error}"
        ) from error
    lost = [translation.text for translation in stored if translation.is_reviewed]
    if lost and input_file:
        kept = {translation.text for translation in file_format.stored_translations(input_file, settings)}
        lost = [text for text in lost if text not in kept]
    if lost:
        raise InputError(
            f"{output} holds reviewed translations that would be lost: {len(lost):,}, such as {lost[0][:60]!r}. "
            f"{file_format.merge_advice(output, input_file)}\n"
            f"Then give the merged file as {setting('input')}. Or choose another {setting('output')}."
        )
