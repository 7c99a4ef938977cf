"""What every format provides, and the functions that translate a document of any format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from transloom.common.files import File, WholeText
from transloom.corpus.settings import ReadSettings
from transloom.translation.document_formats import document_class
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.memory import Memory
from transloom.translation.results import Translation, best_combinations, combined

from .passage import Passage, TranslatedPassage

if TYPE_CHECKING:
    from transloom.translation.translator import Translator

WINDOW_PASSAGES = 512  # passages that are translated in one call, between two reports of progress
CANDIDATES_TO_FIT = 8  # a translation that is longer than its limit gives way to the best of so many that is not

Source = File | str  # a file, or the text of a request to the server


@dataclass(frozen=True, kw_only=True)
class DocumentSettings(ReadSettings):
    """The model's languages and the file's encoding, and what only some formats need.

    Attributes:
        column: The column of a table that is to be translated.
        joins_lines: Whether plain text that is hard-wrapped is translated a paragraph at a time.
        existing_output: A keyed file that is there already, of which only the missing keys are filled.
        linked_fragments: What follows the # in the links of the other documents of a folder.
    """

    column: str | None = None
    joins_lines: bool = True
    existing_output: File | None = None
    linked_fragments: frozenset[str] = frozenset()


class Document(Protocol):
    """A parsed document: passages out, translations in, bytes written.

    A format's class is made from a `Source` and the `DocumentSettings`, and has a line in the registry, which is
    `translation/document_formats.py`.
    """

    passages: Sequence[Passage[Any]]  # those that need a translation, in order
    approved: Memory = Memory()  # people's translations that the document holds already

    def write(self, translations: list[TranslatedPassage]) -> bytes:
        """Returns the document with these translations, one for each passage. It may be called again with others."""


class TranslatedDocument(NamedTuple):
    """A document's translation, with its alternatives and the translator's warnings."""

    versions: list[bytes]  # the best comes first
    warnings: list[str]
    score: float | None = None  # that of its weakest sentence, if the model wrote any


def open_document(format_name: str, source: Source, settings: DocumentSettings) -> Document:
    """Returns the source, parsed by the class that the registry names for this format."""
    return document_class(format_name)(source, settings)


def read_text(source: Source, encoding: str) -> WholeText:
    return WholeText(source) if isinstance(source, str) else WholeText.read(source, encoding)


def texts_of(passages: Sequence[Passage[Any]]) -> list[str]:
    """Returns every text that these passages give to the translator, in order."""
    return [text for passage in passages for text in passage.texts()]


def translate_in_windows(
    document: Document, translator: "Translator", window: int = WINDOW_PASSAGES, **options: Any
) -> Iterator[list[TranslatedPassage]]:
    """Yields a document's translated passages, some at a time. The options are those of `Translator.search`."""
    translator = translator.with_memory(translator.memory.backed_by(document.approved))
    for start in range(0, len(document.passages), window):
        passages = document.passages[start : start + window]
        results = [
            TranslatedPassage.of(passage, translations, [translation.text for translation in translations])
            for passage, translations in zip(passages, _search(passages, translator, **options), strict=True)
        ]
        yield [_shortened(result, translator, **options) if result.is_too_long else result for result in results]


def _shortened(best: TranslatedPassage, translator: "Translator", **options: Any) -> TranslatedPassage:
    """Returns the best translation that is within its passage's limit, or else the best of all with a warning."""
    [translations] = _search([best.passage], translator, n_best=CANDIDATES_TO_FIT, **options)
    for texts, _ in best_combinations([translation.candidates for translation in translations], CANDIDATES_TO_FIT):
        result = TranslatedPassage.of(best.passage, translations, texts)
        if not result.is_too_long:
            return result
    length, limit = len(best.translation.text), best.passage.max_length
    best.translation.warnings.append(f"The translation has {length} characters, and maxwidth allows {limit}.")
    return best


def _search(passages: Sequence[Passage[Any]], translator: "Translator", **options: Any) -> list[list[Translation]]:
    """Returns, for each passage, the translations of its texts."""
    texts_by_passage = [passage.texts() for passage in passages]
    try:
        translations = iter(translator.search([text for texts in texts_by_passage for text in texts], **options))
    except SentenceTooLongError as error:
        owners = [passage for passage, texts in zip(passages, texts_by_passage, strict=True) for _ in texts]
        raise error.at(owners[error.index].place) from None
    return [list(islice(translations, len(texts))) for texts in texts_by_passage]


def translate_documents(
    documents: list[Document], translator: "Translator", n_best: int = 1
) -> list[TranslatedDocument]:
    """Returns up to `n_best` versions of each of some small documents, whose passages share batches."""
    passages = [passage for document in documents for passage in document.passages]
    remaining = iter(_search(passages, translator, n_best=n_best))
    return [_versions(document, list(islice(remaining, len(document.passages))), n_best) for document in documents]


def _versions(document: Document, by_passage: list[list[Translation]], n_best: int) -> TranslatedDocument:
    """Writes a document once for each of the best ways to choose among the candidates for its texts."""
    everything = [translation for translations in by_passage for translation in translations]
    versions = []
    for texts, _ in best_combinations([translation.candidates for translation in everything], n_best):
        remaining = iter(texts)
        results = [
            TranslatedPassage.of(passage, translations, list(islice(remaining, len(translations))))
            for passage, translations in zip(document.passages, by_passage, strict=True)
        ]
        versions.append(document.write(results))
    whole = combined(everything, [])
    return TranslatedDocument(versions, whole.warnings, whole.weakest.score if whole.weakest else None)
