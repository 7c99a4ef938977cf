"""What every format provides, and the one function that translates documents of any format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from transloom.common.files import File, decode
from transloom.common.progress import progress
from transloom.corpus.settings import ReadSettings
from transloom.translation.document_formats import document_class
from transloom.translation.limits import SentenceTooLongError
from transloom.translation.results import Translation, best_combinations

from .passage import Parts, Passage

if TYPE_CHECKING:
    from transloom.translation.translator import Translator

log = logging.getLogger(__name__)

WINDOW_PASSAGES = 1024  # passages that are translated in one call, between two reports of progress

Source = File | str  # a file, or the text of a request to the server
Observer = Callable[[Passage[Any], list[Translation]], None]  # sees a passage, with the translations of its texts


class Document(Protocol):
    """A parsed document: passages out, translations in, bytes written.

    A format's class is made from a `Source` and the `ReadSettings`, which give the model's languages and the encoding.
    It is listed in `translation/document_formats.py`.
    """

    @property
    def passages(self) -> Sequence[Passage[Any]]:
        """The passages that need a translation, in order."""

    def write(self, translations: list[Parts]) -> bytes:
        """Returns the document with these translations, one for each passage. It may be called again with others."""


class TranslatedDocument(NamedTuple):
    """A document's translation, with its alternatives and the translator's warnings."""

    versions: list[bytes]  # the best comes first
    warnings: list[str]


def open_document(format_name: str, source: Source, settings: ReadSettings) -> Document:
    """Returns the source, parsed by the class that the registry names for this format."""
    return document_class(format_name)(source, settings)


def read_text(source: Source, encoding: str) -> str:
    """Returns a source's whole text, with its line ends as they are."""
    if isinstance(source, str):
        return source
    return "".join(decode(source.chunks(), str(source), encoding))


def texts_of(passages: Sequence[Passage[Any]]) -> list[str]:
    """Returns every text that these passages give to the translator, in order."""
    return [text for passage in passages for text in passage.texts()]


def translate_documents(
    documents: list[Document],
    translator: "Translator",
    n_best: int = 1,
    observer: Observer | None = None,
    **options: Any,
) -> list[TranslatedDocument]:
    """Returns up to `n_best` versions of each document. Their passages share batches, so small ones are fast too.

    The observer is shown each passage as soon as it is translated. The options are those of `Translator.search`.
    """
    passages = [passage for document in documents for passage in document.passages]
    translations: list[Translation] = []
    for start in range(0, len(passages), WINDOW_PASSAGES):
        window = passages[start : start + WINDOW_PASSAGES]
        try:
            window_translations = translator.search(texts_of(window), n_best=n_best, **options)
        except SentenceTooLongError as error:
            raise SentenceTooLongError(len(translations) + error.index, limit=error.limit) from None
        translations += window_translations
        if observer:
            for passage, passage_translations in _by_passage(window, window_translations):
                observer(passage, passage_translations)

    remaining = iter(translations)
    results = []
    for document in documents:
        count = len(texts_of(document.passages))
        results.append(_write_versions(document, list(islice(remaining, count)), n_best))
    return results


def _write_versions(document: Document, translations: list[Translation], n_best: int) -> TranslatedDocument:
    """Writes a document once for each of the best ways to choose among the candidates for its texts."""
    if n_best == 1:  # ranking the combinations would be slow for a long document
        choices = [[translation.text for translation in translations]]
    else:
        candidates = [translation.candidates for translation in translations]
        choices = [texts for texts, _ in best_combinations(candidates, n_best)]
    versions = []
    for choice in choices:
        rebuilt = [passage.rebuild(texts) for passage, texts in _by_passage(document.passages, choice)]
        versions.append(document.write(rebuilt))
    warnings = [warning for translation in translations for warning in translation.warnings]
    return TranslatedDocument(versions, list(dict.fromkeys(warnings)))


def _by_passage(passages: Sequence[Passage[Any]], results: list[Any]) -> Iterator[tuple[Passage[Any], list[Any]]]:
    """Yields each passage with its share of a list that has one result for each of `texts_of(passages)`."""
    remaining = iter(results)
    for passage in passages:
        yield passage, list(islice(remaining, len(passage.texts())))


def translate_file(
    file: File, format_name: str, settings: ReadSettings, translator: "Translator", **options: Any
) -> bytes:
    """Returns a file's translation. Progress is shown meanwhile, and warnings and errors name the file's lines."""
    document = open_document(format_name, file, settings)
    with progress("Translating", len(document.passages), unit="units") as bar:

        def report(passage: Passage[Any], translations: list[Translation]) -> None:
            for translation in translations:
                for warning in translation.warnings:
                    log.warning("Line %d: %s", passage.line, warning)
            bar.update()

        try:
            [translated] = translate_documents([document], translator, observer=report, **options)
        except SentenceTooLongError as error:
            line_of_text = [passage.line for passage in document.passages for _ in passage.texts()]
            raise SentenceTooLongError(line_of_text[error.index] - 1, f"In {file}, line", error.limit) from None
    return translated.versions[0]
