"""What a translator refuses."""

from collections.abc import Iterable

from transloom.common.errors import InputError
from transloom.data.tokenizer import Vocabulary
from transloom.search.policy import MAX_INPUT_TOKENS
from transloom.text.writing_systems import has_half_character, trim

MAX_INPUT_CHARACTERS = 65 * MAX_INPUT_TOKENS  # no token is longer than 65
MAX_BEAM_SIZE = 256


def check_search(beam_size: int | None, batch_size: int | None = None, n_best: int = 1) -> None:
    for name, value in [("beam_size", beam_size), ("n_best", n_best)]:
        if value is not None and not 1 <= value <= MAX_BEAM_SIZE:
            raise InputError(f"{name} must be from 1 to {MAX_BEAM_SIZE}, not {value}.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be at least 1, not {batch_size}.")


class SentenceTooLongError(InputError):
    def __init__(self, index: int, where: str = "Sentence", limit: str = f"{MAX_INPUT_TOKENS:,} tokens") -> None:
        super().__init__(f"{where} {index + 1} is longer than the limit of {limit}. Split it into sentences.")
        self.index, self.limit = index, limit


def checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("This takes a list of sentences. For one sentence, give [text].")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"Sentence {index + 1} is {type(text).__name__}, not str.")
        if has_half_character(text):
            raise InputError(f"Sentence {index + 1} holds half a character (a lone surrogate).")
    return listed


def encode_within_limit(vocabulary: Vocabulary, texts: Iterable[str]) -> list[list[int]]:
    # What lies past this many characters cannot matter: the text is too long either way.
    encoded = vocabulary.encode([trim(text)[: MAX_INPUT_CHARACTERS + 1] for text in checked_texts(texts)])
    for index, ids in enumerate(encoded):
        if len(ids) > MAX_INPUT_TOKENS:
            raise SentenceTooLongError(index)
    return encoded
