"""Training on text as people type it: with a typo, in lower case, without its final stop, or just a word or a phrase.

A corpus holds tidy, whole sentences, and a model that has seen nothing else turns any input into one.
"""

import unicodedata

import numpy as np
import regex

from transloom.text.languages import language_code
from transloom.text.spans import MARK

from .alignment import Link, WordAlignment
from .tokenizer import Vocabulary

# What a noisy pair gets. Each is drawn by itself, so a pair may get several.
TYPO_SHARE, NO_STOP_SHARE, LOWER_CASE_SHARE = 0.75, 0.3, 0.15
# This share of the noisy updates is cut up into words and phrases instead.
CUT_UP_SHARE = 0.08

MIN_DICE = 0.2
MAX_PHRASE_DISTANCE = 3  # from a phrase's first token to its last
MAX_SHORT_PAIR_TOKENS = 6
CAPITALISED_SHARE = 0.3

# A typo in a shorter word often gives another word.
_LONG_WORD = regex.compile(r"[\p{L}\p{M}]{4,}")
# Unicode's sentence terminals lack the shad, which ends a Tibetan sentence.
_SENTENCE_TERMINAL = regex.compile(r"[\p{Sentence_Terminal}།]")
# In these languages the capital of i is İ, and I is the capital of ı.
_DOTLESS_I_LANGUAGES = {"tr", "az", "crh", "gag"}

Pair = tuple[np.ndarray, np.ndarray]


class TypingNoise:
    """Alters the pairs of an update. `rate` is the share of the updates that are noisy."""

    def __init__(self, vocabulary: Vocabulary, alignment: WordAlignment, rate: float, source_lang: str) -> None:
        self._vocabulary, self._alignment, self._rate = vocabulary, alignment, rate
        self._source_lang = language_code(source_lang)
        self._tokens = vocabulary.tokens_of(range(len(vocabulary)))
        self._stop_ids = {token_id for token_id, token in enumerate(self._tokens) if _is_full_stop(token.strip())}

    def add_to(
        self, sources: list[np.ndarray], targets: list[np.ndarray], random: np.random.Generator
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Returns the sources and the targets to train on in place of the given ones."""
        # A typo lengthens a source, and one long source widens its whole batch. So noise goes to all the pairs of some
        # updates, and not to some pairs of every update. Likewise a word is never padded to the length of a sentence.
        if random.random() >= self._rate:
            return sources, targets
        pairs = list(zip(sources, targets, strict=True))
        if random.random() < CUT_UP_SHARE:
            pairs = self._cut_up(pairs, random) or pairs
            return [source for source, _ in pairs], [target for _, target in pairs]
        for index in np.flatnonzero(random.random(len(pairs)) < NO_STOP_SHARE):
            pairs[index] = self._without_stop(*pairs[index])
        return self._retype([source for source, _ in pairs], random), [target for _, target in pairs]

    def _retype(self, sources: list[np.ndarray], random: np.random.Generator) -> list[np.ndarray]:
        """Returns the sources, some in lower case and some with a typo."""
        in_lower_case = random.random(len(sources)) < LOWER_CASE_SHARE
        has_typo = random.random(len(sources)) < TYPO_SHARE
        indices, texts, placeholders = [], [], []
        for index in np.flatnonzero(in_lower_case | has_typo):
            text, placeholder_ids = self._vocabulary.decode_masked(sources[index].tolist())
            if text.count(MARK) != len(placeholder_ids):
                continue  # the text itself holds the mark's character
            if in_lower_case[index]:
                text = _lower_case(text, self._source_lang)
            if has_typo[index]:
                text = _with_typo(text, random)
            indices.append(index)
            texts.append(text)
            placeholders.append(placeholder_ids)

        retyped = list(sources)
        for index, ids in zip(indices, self._vocabulary.encode_masked(texts, placeholders), strict=True):
            retyped[index] = np.array(ids)
        return retyped

    def _without_stop(self, source: np.ndarray, target: np.ndarray) -> Pair:
        """Takes the final stop from the source and, if it had one, from the target."""
        if not self._ends_in_stop(source):
            return source, target
        if self._ends_in_stop(target):
            target = np.delete(target, -2)  # the last token is the end token
        return np.delete(source, -2), target

    def _ends_in_stop(self, ids: np.ndarray) -> bool:
        """Whether some text is followed by one full stop, and not by the several of an ellipsis."""
        return len(ids) > 2 and ids[-2] in self._stop_ids and ids[-3] not in self._stop_ids

    def _cut_up(self, pairs: list[Pair], random: np.random.Generator) -> list[Pair]:
        """Returns the aligned words and phrases of some pairs as short pairs, which take no more room than those."""
        # Each comes once, or else the commonest words would fill the update. A dict keeps their order.
        texts: dict[tuple[str, str], None] = {}
        for source, target in pairs:
            links = self._alignment.links(source, target, MIN_DICE)
            stretches = [(link, link) for link in links]
            if phrases := _phrases(links):
                stretches.append(phrases[random.integers(len(phrases))])
            for first, last in stretches:
                source_ids, target_ids = source[first.source : last.source + 1], target[first.target : last.target + 1]
                if self._is_only_words(source_ids) and self._is_only_words(target_ids):
                    # The target keeps the space before it, and so the very tokens that the model knows from sentences.
                    texts[self._text(source_ids).strip(), self._text(target_ids)] = None

        source_texts, target_texts = [], []
        for source_text, target_text in texts:
            if random.random() < CAPITALISED_SHARE:
                source_text = _capitalise(source_text, self._source_lang)
            source_texts.append(source_text)
            target_texts.append(target_text)
        encoded = zip(self._vocabulary.encode(source_texts), self._vocabulary.encode(target_texts), strict=True)
        short_pairs = [pair for pair in encoded if max(map(len, pair)) <= MAX_SHORT_PAIR_TOKENS]
        room = len(pairs) * max(len(ids) for pair in pairs for ids in pair)
        chosen = random.permutation(len(short_pairs))[: room // MAX_SHORT_PAIR_TOKENS]
        return [(np.array(short_pairs[index][0]), np.array(short_pairs[index][1])) for index in chosen]

    def _is_only_words(self, ids: np.ndarray) -> bool:
        return all(self._tokens[token_id].strip().isalpha() for token_id in ids)

    def _text(self, ids: np.ndarray) -> str:
        return "".join(self._tokens[token_id] for token_id in ids)


def _phrases(links: list[Link]) -> list[tuple[Link, Link]]:
    """Returns the first and last links of short phrases. No word inside a phrase is linked to one outside it."""
    phrases = []
    for first in links:
        for last in links:
            if last.closely_follows(first, MAX_PHRASE_DISTANCE) and all(
                (first.source <= link.source <= last.source) == (first.target <= link.target <= last.target)
                for link in links
            ):
                phrases.append((first, last))
    return phrases


def _with_typo(text: str, random: np.random.Generator) -> str:
    """Returns a text in which one letter of a long word is left out, doubled, swapped with the next, or wrong."""
    indices = [index for word in _LONG_WORD.finditer(text) for index in range(word.start(), word.end() - 1)]
    if not indices:
        return text
    index = indices[random.integers(len(indices))]
    first, second = text[index : index + 2]
    # The wrong letter comes from the same text, so it suits any script and any keyboard.
    wrong = text[indices[random.integers(len(indices))] + 1]
    typos = [first, first + second + second, second + first, first + wrong]
    return text[:index] + typos[random.integers(len(typos))] + text[index + 2 :]


def _is_full_stop(token: str) -> bool:
    """Whether a token ends a statement, in any script. A question mark or an exclamation mark says more than that."""
    if not _SENTENCE_TERMINAL.fullmatch(token):
        return False
    name = unicodedata.name(token, "")
    return not any(word in name for word in ("QUESTION", "EXCLAMATION", "INTERROBANG"))


def _lower_case(text: str, language: str | None) -> str:
    if language in _DOTLESS_I_LANGUAGES:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()  # Python would add a second dot to the i


def _capitalise(text: str, language: str | None) -> str:
    if language in _DOTLESS_I_LANGUAGES and text.startswith("i"):
        return "İ" + text[1:]
    return text[0].title() + text[1:]
