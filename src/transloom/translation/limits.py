"""The limits on a translator's input and on its search, and the checks that refuse what lies beyond them."""

from collections.abc import Iterable

from transloom.common.errors import InputError
from transloom.data.vocabulary import Side, Vocabulary
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.text.writing_systems import has_half_character, trim

# No token is longer than a space and 64 letters, so a text with more characters than this has too many tokens.
MAX_INPUT_CHARACTERS = 65 * MAX_INPUT_TOKENS
MAX_BEAM_SIZE = 256


class SentenceTooLongError(InputError):
    """A sentence is too long to translate. A caller that knows its line in a file can raise the error anew with that.

    Args:
        index: The sentence's index, from 0. The message counts from 1.
        where: The words before that number in the message.
        limit: The limit that the sentence is over, with its unit.
    """

    def __init__(self, index: int, where: str = "Sentence", limit: str = f"{MAX_INPUT_TOKENS:,} tokens") -> None:
        super().__init__(f"{where} {index + 1} is longer than the limit of {limit}. Split it into sentences.")
        self.index = index
        self.limit = limit

    def at(self, place: str) -> InputError:
        """Returns the same complaint about a place in a document, such as "Line 7"."""
        return InputError(f"{place} is longer than the limit of {self.limit}. Split it into sentences.")


def check_search(beam_size: int | None, batch_size: int | None = None, n_best: int = 1) -> None:
    """Refuses a setting of the search that is out of range. None stands for the default."""
    for name, value in [("beam_size", beam_size), ("n_best", n_best)]:
        if value is not None and not 1 <= value <= MAX_BEAM_SIZE:
            raise InputError(f"{name} must be from 1 to {MAX_BEAM_SIZE}, not {value}.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be at least 1, not {batch_size}.")


def checked_texts(texts: Iterable[str]) -> list[str]:
    """Returns the texts as a list, after checking that each is a string that can be encoded."""
    if isinstance(texts, str):
        raise TypeError("This takes a list of sentences. For one sentence, give [text].")
    texts = list(texts)
    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise TypeError(f"Sentence {number} is {type(text).__name__}, not str.")
        if has_half_character(text):
            raise InputError(f"Sentence {number} holds half a character (a lone surrogate).")
    return texts


def encode_within_limit(vocabulary: Vocabulary, texts: Iterable[str], side: Side = "source") -> list[list[int]]:
    """Returns the token ids of each text, neither split nor masked. It refuses a text that has too many tokens."""
    # A huge text would take long to encode, and its beginning is enough to show that it is too long.
    beginnings = [trim(text)[: MAX_INPUT_CHARACTERS + 1] for text in checked_texts(texts)]
    encoded = vocabulary.encode(beginnings, side)
    for index, ids in enumerate(encoded):
        if len(ids) > MAX_INPUT_TOKENS:
            raise SentenceTooLongError(index)
    return encoded
