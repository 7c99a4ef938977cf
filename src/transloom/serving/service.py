"""Answering a request to /translate: check it, parse its texts as documents, translate those, and shape the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastapi import HTTPException

from transloom.common.errors import InputError
from transloom.documents.document import (
    Document,
    DocumentSettings,
    TranslatedDocument,
    open_document,
    texts_of,
    translate_documents,
)
from transloom.storage.loading import LoadedModel
from transloom.text.languages import Direction, list_directions
from transloom.translation.translator import Translator

from .batcher import Batcher
from .languages import Detection, api_code, api_directions, detect, english_name, names_exactly, names_language
from .parameters import MAX_CHARACTERS, Parameters

# The limit on a request's tokens times its candidates. A character has at most four tokens, so this refuses only
# requests for alternatives.
MAX_CANDIDATE_TOKENS = 4 * MAX_CHARACTERS
TEXT_FORMATS = ("text", "html")
# Weblate adds a server only if it answers this text, source and target, whatever languages it lists.
_WEBLATES_PROBE = (["test"], "en", "de")

Explainer = Callable[[Translator, str, str], str]  # also takes a sentence and the page's language, and returns HTML


@dataclass(eq=False)
class ServedDirection:
    """One direction of one model. `TranslationService` turns its `source` and `target` into the API's codes."""

    model: LoadedModel
    translator: Translator
    explain: Explainer | None = None  # None for a model that cannot be explained

    def __post_init__(self) -> None:
        source_lang, target_lang = self.model.config.source_lang or "", self.model.config.target_lang or ""
        self.source, self.target = source_lang or "source", target_lang or "target"
        self.settings = DocumentSettings(source_lang=source_lang, target_lang=target_lang)


class _Job(NamedTuple):
    direction: ServedDirection
    document: Document


class TranslationService:
    """Translates the texts of requests. If two of the directions are between the same languages, the first is used."""

    def __init__(self, directions: list[ServedDirection]) -> None:
        self.directions = directions
        codes = api_directions([Direction(own.source, own.target) for own in directions])
        for own, (source, target) in zip(directions, codes, strict=True):
            own.source, own.target = source, target
        self.languages = list(dict.fromkeys(code for own in directions for code in (own.source, own.target)))
        self._models = list({id(own.model.backend): own.model for own in directions}.values())
        self.batcher = Batcher(_translate_batch, _count_characters)

    def between(self, source: str | None, target: str | None) -> list[ServedDirection]:
        """Returns the directions between the languages that a client has named, the most exact first. None is any."""
        matches = [
            own
            for own in self.directions
            if (not source or names_language(source, own.source)) and (not target or names_language(target, own.target))
        ]
        return sorted(matches, key=lambda own: -names_exactly(source, own.source) - names_exactly(target, own.target))

    def direction_of(self, parameters: Parameters) -> ServedDirection:
        """Returns the one direction that a request names. It need name none if the server has no other."""
        source, target = (str(parameters.values.get(side) or "") for side in ("source", "target"))
        matches = self.between(source, target)
        has_choice = len({(own.source, own.target) for own in matches}) > 1 and not (source and target)
        if has_choice or not matches:
            raise self.unsupported(f"{source[:20] or 'No source'} to {target[:20] or 'no target'}")
        return matches[0]

    def detect(self, text: str, among: list[ServedDirection]) -> Detection:
        return detect(text, [own.source for own in among], self.languages, self._models)

    def unsupported(self, what: str, advice: str = "") -> HTTPException:
        listing = list_directions(dict.fromkeys(Direction(own.source, own.target) for own in self.directions))
        return HTTPException(400, f"{what} is not supported: this server translates {listing}{advice}")

    async def answer(self, parameters: Parameters) -> dict[str, Any]:
        """Returns the JSON object that answers a request to /translate."""
        texts = parameters.texts()
        alternatives = parameters.alternatives()
        asked_source = parameters.string("source")
        candidates = self.candidates(texts, asked_source, parameters.string("target"))
        any_direction = (candidates or self.directions)[0]
        _refuse_too_much_work(any_direction.translator, texts, alternatives)
        format_name = parameters.string("format", default="text")
        if format_name not in TEXT_FORMATS:
            raise HTTPException(400, f"{format_name[:20]} format is not supported")

        jobs, detections = {}, []
        for index, text in enumerate(texts):
            document = open_document(format_name, text, any_direction.settings)
            direction = candidates[0] if candidates else None
            if asked_source == "auto":
                detections.append(self.detect(" ".join(texts_of(document.passages)), candidates))
                direction = self.direction_for(detections[-1], candidates)
            if direction:
                jobs[index] = _Job(direction, document)

        # A text that is in the target language already comes back as it is.
        results = [TranslatedDocument([text.encode()], warnings=[]) for text in texts]
        translated = await self.batcher.translate(list(jobs.values()), n_best=1 + alternatives)
        for index, result in zip(jobs, translated, strict=True):
            results[index] = result

        answer = _as_answer(results, detections, with_alternatives=alternatives > 0)
        if parameters.values.get("scores"):
            answer["scores"] = [result.score for result in results]
        if parameters.has_list_of_texts():
            return answer
        return {key: values[0] for key, values in answer.items()}

    def candidates(self, texts: list[str], asked_source: str, asked_target: str) -> list[ServedDirection]:
        """Returns the directions that a request may mean, or none from a language into itself. It refuses any other."""
        if candidates := self.between(None if asked_source == "auto" else asked_source, asked_target):
            return candidates
        is_into_itself = asked_source != "auto" and names_language(asked_source, api_code(asked_target))
        if is_into_itself or (texts, asked_source, asked_target) == _WEBLATES_PROBE:
            return []
        raise self.unsupported(f"{asked_source[:20]} to {asked_target[:20]}")

    def direction_for(self, detection: Detection, candidates: list[ServedDirection]) -> ServedDirection | None:
        """Returns None for a text that is clearly in the target language, and refuses one clearly in a third."""
        if not detection.is_clearly_not_source:
            return next(own for own in candidates if own.source == detection.source)
        if detection.language == candidates[0].target:
            return None
        raise self.unsupported(
            f"The text seems to be in {english_name(detection.language)} ({detection.language}), and "
            f"{detection.language} to {candidates[0].target}",
            advice=f". To translate it all the same, give source={detection.source}",
        )


def _refuse_too_much_work(translator: Translator, texts: list[str], alternatives: int) -> None:
    """The limit on characters does not bound the work: a script that the model lacks takes three tokens each."""
    if not alternatives:
        return
    tokens = translator.count_tokens(texts)
    if tokens * (1 + alternatives) > MAX_CANDIDATE_TOKENS:
        raise InputError(
            f"with {alternatives} alternatives, the text may have {MAX_CANDIDATE_TOKENS // (1 + alternatives)} "
            f"tokens, and this one has {tokens}. Send less text, or ask for fewer alternatives"
        )


def _translate_batch(jobs: list[_Job], n_best: int) -> list[TranslatedDocument]:
    """Translates together the documents of each direction."""
    results: dict[int, TranslatedDocument] = {}
    for direction in dict.fromkeys(job.direction for job in jobs):
        documents = {index: job.document for index, job in enumerate(jobs) if job.direction is direction}
        translated = translate_documents(list(documents.values()), direction.translator, n_best)
        results.update(zip(documents, translated, strict=True))
    return [results[index] for index in range(len(jobs))]


def _count_characters(job: _Job) -> int:
    return sum(len(text) for text in texts_of(job.document.passages))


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
