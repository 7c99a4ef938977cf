"""What a hurried typist does to a sentence: a typo, no capitals, or no final stop."""

import unicodedata

import numpy as np
import regex

from transloom.text.casing import lower
from transloom.text.spans import MARK

from .alignment import IdPair
from .tokenizer import BpeVocabulary

# A typo in a shorter word often gives another word.
_LONG_WORD = regex.compile(r"[\p{L}\p{M}]{4,}")
# Unicode's sentence terminals lack the shad, which ends a Tibetan sentence.
_SENTENCE_TERMINAL = regex.compile(r"[\p{Sentence_Terminal}།]")


class Typist:
    """Types a source anew. It takes and returns token ids, and leaves placeholders as they are."""

    def __init__(self, vocabulary: BpeVocabulary, source_lang: str) -> None:
        self._vocabulary, self._source_lang = vocabulary, source_lang
        tokens = vocabulary.tokens_of(range(len(vocabulary)))
        self._stop_ids = {token_id for token_id, token in enumerate(tokens) if _is_full_stop(token.strip())}

    def with_typo(self, source: np.ndarray, target: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Returns the source with one letter of a long word left out, doubled, swapped with the next, or wrong."""
        text, placeholder_ids = self._vocabulary.decode_masked(source.tolist())
        target_text, _ = self._vocabulary.decode_masked(target.tolist())
        # A word that the target copies is spared, or the model would learn to "correct" names that it does not know.
        words = [word for word in _LONG_WORD.finditer(text) if word[0] not in target_text]
        indices = [index for word in words for index in range(word.start(), word.end() - 1)]
        if not indices:
            return source
        index = indices[random.integers(len(indices))]
        first, second = text[index], text[index + 1]
        # The wrong letter comes from the same text, so it suits any script and any keyboard.
        wrong = text[indices[random.integers(len(indices))] + 1]
        typos = [first, first + second + second, second + first, first + wrong]
        typed = text[:index] + typos[random.integers(len(typos))] + text[index + 2 :]
        return self._encode(typed, placeholder_ids, source)

    def in_lower_case(self, source: np.ndarray) -> np.ndarray:
        text, placeholder_ids = self._vocabulary.decode_masked(source.tolist())
        return self._encode(lower(text, self._source_lang), placeholder_ids, source)

    def without_stop(self, source: np.ndarray, target: np.ndarray) -> IdPair:
        """Takes the final stop from the source and, if it had one, from the target."""
        if not self._ends_in_stop(source):
            return source, target
        if self._ends_in_stop(target):
            target = np.delete(target, -2)  # the last token is the end token
        return np.delete(source, -2), target

    def _ends_in_stop(self, ids: np.ndarray) -> bool:
        """Whether some text is followed by one full stop, and not by the several of an ellipsis."""
        return len(ids) > 2 and ids[-2] in self._stop_ids and ids[-3] not in self._stop_ids

    def _encode(self, text: str, placeholder_ids: list[int], original: np.ndarray) -> np.ndarray:
        if text.count(MARK) != len(placeholder_ids):
            return original  # the text itself holds the mark's character, so its placeholders cannot be put back
        [ids] = self._vocabulary.encode_masked([text], [placeholder_ids])
        return np.array(ids)


def _is_full_stop(token: str) -> bool:
    """Whether a token ends a statement, in any script. A question mark or an exclamation mark says more than that."""
    if not _SENTENCE_TERMINAL.fullmatch(token):
        return False
    name = unicodedata.name(token, "")
    return not any(word in name for word in ("QUESTION", "EXCLAMATION", "INTERROBANG"))
