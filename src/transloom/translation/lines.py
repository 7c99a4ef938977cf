"""Translating a stream of lines, one group at a time, so that input of any length needs constant memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .limits import SentenceTooLongError
from .line_breaks import on_one_line
from .results import Translation, combined

if TYPE_CHECKING:
    from .translator import Translator


def search_lines(translator: "Translator", groups: Iterable[list[str]], **options: Any) -> Iterator[list[Translation]]:
    """Yields the translations of each group of lines, by beam search. The options are those of `Translator.search`."""

    def search(lines: list[str], lines_before: int) -> list[Translation]:
        return translator.search(lines, **options)

    return _translate_groups(search, groups)


def sample_lines(
    translator: "Translator", groups: Iterable[list[str]], draws: int, **options: Any
) -> Iterator[list[Translation]]:
    """Yields the translations of each group of lines, each with `draws` candidates that were drawn at random.

    The draws do not depend on how the lines are grouped. The options are those of `Translator.sample`.
    """

    def sample(lines: list[str], lines_before: int) -> list[Translation]:
        repeated = [line for line in lines for _ in range(draws)]
        try:
            samples = translator.sample(repeated, first_line=lines_before * draws, **options)
        except SentenceTooLongError as error:
            raise SentenceTooLongError(error.index // draws, limit=error.limit) from None
        return [_merge_samples(samples[start : start + draws]) for start in range(0, len(samples), draws)]

    return _translate_groups(sample, groups)


def _merge_samples(samples: list[Translation]) -> Translation:
    """Returns one translation whose candidates are these samples of one line."""
    return combined(samples, [sample.candidates[0] for sample in samples])


def _translate_groups(
    translate: Callable[[list[str], int], list[Translation]], groups: Iterable[list[str]]
) -> Iterator[list[Translation]]:
    """Translates each group as it arrives. A line that is too long is named by its number in the whole stream."""
    lines_before = 0
    for lines in groups:
        try:
            translations = translate(lines, lines_before)
        except SentenceTooLongError as error:
            raise SentenceTooLongError(lines_before + error.index, "Line", error.limit) from None
        for translation in translations:
            for candidate in translation.candidates:
                candidate.text = on_one_line(candidate.text)  # a line may hold a break such as U+2028
        yield translations
        lines_before += len(lines)
