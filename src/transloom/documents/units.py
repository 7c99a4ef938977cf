"""What both formats share: translating passages, and saying which line of the file a warning is about."""

import logging
from dataclasses import dataclass
from itertools import islice
from typing import Any

from transloom.common.errors import InputError
from transloom.common.files import File
from transloom.common.progress import progress
from transloom.corpus.readers.pair import direction
from transloom.corpus.settings import ReadSettings
from transloom.text.languages import parse_language
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.translator import Translator

from .passage import Passage

log = logging.getLogger(__name__)

WINDOW_PASSAGES = 1024


@dataclass
class Job:
    file: File
    settings: ReadSettings
    translator: Translator
    options: dict[str, Any]  # of `Translator.search`

    def check_languages(self, source: str, target: str) -> None:
        """Those that the file states."""
        if direction(source, target, self.settings) != 1:
            raise InputError(
                f"{self.file} is to be translated{f' from {source}' * bool(source)}{f' into {target}' * bool(target)}, "
                f"but the model translates {self.settings.source_lang} to {self.settings.target_lang}. "
                "If the file's languages are wrong, correct or clear them."
            )
        wanted, own = (parse_language(label) for label in (target, self.settings.target_lang))
        if wanted and own and wanted.usual_script != own.usual_script:
            raise InputError(
                f"{self.file} is to be in the script {wanted.usual_script}, but the model's target, "
                f"{self.settings.target_lang}, means {own.usual_script}. Clear the file's language to fill it anyway."
            )

    def translate(self, passages: list[Passage[Any]]) -> list[list[Any]]:
        """Each one's text and markup, by turns."""
        rebuilt = []
        with progress("Translating", len(passages), unit="units") as bar:
            for start in range(0, len(passages), WINDOW_PASSAGES):
                rebuilt += self._translate(some := passages[start : start + WINDOW_PASSAGES])
                bar.update(len(some))
        return rebuilt

    def _translate(self, passages: list[Passage[Any]]) -> list[list[Any]]:
        texts = [passage.texts() for passage in passages]
        lines = [passage.line for passage, own in zip(passages, texts, strict=True) for _ in own]
        try:
            found = self.translator.search([text for own in texts for text in own], **self.options)
        except SentenceTooLongError as error:
            raise SentenceTooLongError(lines[error.index] - 1, f"In {self.file}, line", error.limit) from None
        for line, translation in zip(lines, found, strict=True):
            for warning in translation.warnings:
                log.warning("Line %d: %s", line, warning)
        remaining = (translation.text for translation in found)
        return [passage.rebuilt(islice(remaining, len(own))) for passage, own in zip(passages, texts, strict=True)]
