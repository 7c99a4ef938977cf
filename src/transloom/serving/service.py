"""Answering a request to /translate: check it, parse its texts as documents, translate those, and shape the answer."""

from typing import Any

from fastapi import HTTPException

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings
from transloom.documents.document import Document, TranslatedDocument, open_document, texts_of, translate_documents
from transloom.translation.document_formats import formats_for
from transloom.translation.translator import Translator

from .batcher import Batcher
from .languages import Detection, api_code, detect, english_name, names_language
from .parameters import MAX_CHARACTERS, Parameters

# The limit on a request's tokens times its candidates. A character has at most four tokens, so this refuses only
# requests for alternatives.
MAX_CANDIDATE_TOKENS = 4 * MAX_CHARACTERS
# Weblate adds a server only if it answers this text, source and target, whatever languages it lists.
_WEBLATES_PROBE = (["test"], "en", "de")


class TranslationService:
    """Translates the texts of requests with one model. `source` and `target` are its languages, in the API's codes."""

    def __init__(self, translator: Translator) -> None:
        self._translator, config = translator, translator.config
        self.source = api_code(config.source_lang or "source")
        self.target = api_code(config.target_lang or "target")
        self._settings = ReadSettings(source_lang=config.source_lang or "", target_lang=config.target_lang or "")

        def translate_batch(documents: list[Document], n_best: int) -> list[TranslatedDocument]:
            return translate_documents(documents, translator, n_best)

        self.batcher = Batcher(translate_batch, _count_characters)

    async def answer(self, parameters: Parameters) -> dict[str, Any]:
        """Returns the JSON object that answers a request to /translate."""
        texts = parameters.texts()
        alternatives = parameters.alternatives()
        asked_source = parameters.string("source")
        needs_model = self._needs_model(texts, asked_source, parameters.string("target"))
        self._refuse_too_much_work(texts, alternatives)
        documents = self._parse(texts, parameters.string("format", default="text"))
        detections = []
        if asked_source == "auto":
            detections = [self._detect(document) for document in documents]

        # A text that is in the target language already comes back as it is.
        results = [TranslatedDocument([text.encode()], warnings=[]) for text in texts]
        indices = self._indices_to_translate(len(texts), detections) if needs_model else []
        translated = await self.batcher.translate([documents[index] for index in indices], n_best=1 + alternatives)
        for index, result in zip(indices, translated, strict=True):
            results[index] = result

        answer = _as_answer(results, detections, with_alternatives=alternatives > 0)
        if parameters.has_list_of_texts():
            return answer
        return {key: values[0] for key, values in answer.items()}

    def _needs_model(self, texts: list[str], asked_source: str, asked_target: str) -> bool:
        """Returns True for the model's direction, and False from a language into itself. It refuses any other."""
        source_fits = asked_source == "auto" or names_language(asked_source, self.source)
        if source_fits and names_language(asked_target, self.target):
            return True
        if names_language(asked_source, api_code(asked_target)):
            return False
        if (texts, asked_source, asked_target) == _WEBLATES_PROBE:
            return False
        asked = f"{asked_source[:20]} to {asked_target[:20]}"
        raise HTTPException(400, f"{asked} is not supported: this server translates {self.source} to {self.target}")

    def _refuse_too_much_work(self, texts: list[str], alternatives: int) -> None:
        """The limit on characters does not bound the work: a script that the model lacks takes three tokens each."""
        if not alternatives:
            return
        tokens = self._translator.count_tokens(texts)
        if tokens * (1 + alternatives) > MAX_CANDIDATE_TOKENS:
            raise InputError(
                f"with {alternatives} alternatives, the text may have {MAX_CANDIDATE_TOKENS // (1 + alternatives)} "
                f"tokens, and this one has {tokens}. Send less text, or ask for fewer alternatives"
            )

    def _parse(self, texts: list[str], format_name: str) -> list[Document]:
        if format_name not in formats_for("serve"):
            raise HTTPException(400, f"{format_name[:20]} format is not supported")
        return [open_document(format_name, text, self._settings) for text in texts]

    def _detect(self, document: Document) -> Detection:
        return detect(" ".join(texts_of(document.passages)), self.source, self.target)

    def _indices_to_translate(self, count: int, detections: list[Detection]) -> list[int]:
        """Returns the indices of all texts but those clearly in the target language. It refuses a third language."""
        in_target_language = set()
        for index, detection in enumerate(detections):
            if not detection.is_clearly_not_source:
                continue
            if detection.language != self.target:
                raise HTTPException(
                    400,
                    f"The text seems to be in {english_name(detection.language)} ({detection.language}), which is not "
                    f"supported: this server translates {self.source} to {self.target}. "
                    f"To translate it all the same, give source={self.source}",
                )
            in_target_language.add(index)
        return [index for index in range(count) if index not in in_target_language]


def _count_characters(document: Document) -> int:
    return sum(len(text) for text in texts_of(document.passages))


def _as_answer(
    results: list[TranslatedDocument], detections: list[Detection], with_alternatives: bool
) -> dict[str, list[Any]]:
    """Returns the answer to a list of texts, in which each key has a list with one value for each text."""
    versions_by_text = [[version.decode() for version in result.versions] for result in results]
    answer: dict[str, list[Any]] = {"translatedText": [versions[0] for versions in versions_by_text]}
    if with_alternatives:
        answer["alternatives"] = [versions[1:] for versions in versions_by_text]
    if any(result.warnings for result in results):
        answer["warnings"] = [result.warnings for result in results]
    if detections:
        answer["detectedLanguage"] = [detection.as_answer() for detection in detections]
    return answer
