"""Teaching a model to carry placeholder tokens: those of a pair's own spans, and made-up ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xxhash
from transformers import PreTrainedTokenizerFast

from transloom.text.spans import MARK, SpanFinder, encode_masked, mask, text_between
from transloom.text.writing_systems import is_spaced_letter

from .tokenizer import BYTE_TOKENS
from .tokens import PLACEHOLDER_IDS, encode

# One pair in so many keeps its spans as text, because `generate()` and the exports pass them on as they are.
UNMASKED_EVERY = 8
# Words that translate each other: the Dice coefficient of the pairs that they come in.
MIN_DICE, MIN_SHARED_PAIRS = 0.4, 3
MAX_WORD_SHARE = 0.05  # of the pairs. Commoner words are mostly articles and the like, which no span replaces
MAX_COUNTED_MEETINGS = 4_000_000
MAX_MADE_UP = 4
REPLACE_SHARE, WRAP_SHARE, LATE_NUMBER_SHARE = 0.65, 0.25, 0.2


def encode_with_spans(
    tokenizer: PreTrainedTokenizerFast, sources: Sequence[str], targets: Sequence[str]
) -> tuple[list[list[int]], list[list[int]]]:
    """A span that stands unchanged on both sides becomes a placeholder, numbered by its place in the source."""
    finder = SpanFinder()
    masked = [_masked_pair(source, target, finder) for source, target in zip(sources, targets, strict=True)]
    source_texts, source_ids, target_texts, target_ids = zip(*masked, strict=True)
    return encode_masked(tokenizer, source_texts, source_ids), encode_masked(tokenizer, target_texts, target_ids)


def _masked_pair(source: str, target: str, finder: SpanFinder) -> tuple[str, Sequence[int], str, Sequence[int]]:
    spans = finder.find(source)
    if not spans or xxhash.xxh3_64_intdigest(source.encode()) % UNMASKED_EVERY == 0:
        return source, (), target, ()
    theirs = finder.find(target)
    free, twins = list(theirs), {}
    for span in spans[: len(PLACEHOLDER_IDS)]:
        if twin := next((other for other in free if other.text == span.text), None):
            free.remove(twin)
            twins[span] = twin
    ids = dict(zip(twins.values(), PLACEHOLDER_IDS, strict=False))
    shared = [span for span in theirs if span in ids]
    texts = [mask(text_between(text, own), own) for text, own in [(source, list(twins)), (target, shared)]]
    if any(text.count(MARK) != len(twins) for text in texts):  # the pair has a mark of its own
        return source, (), target, ()
    return texts[0], list(ids.values()), texts[1], [ids[span] for span in shared]


@dataclass
class MadeUpPlaceholders:
    """Puts a placeholder in place of a word and of its translation, or a pair of them around those, as tags are."""

    twins: np.ndarray  # for each token, the one that usually translates it, or -1
    continues_word: np.ndarray
    has_space: np.ndarray
    space: list[int]

    @classmethod
    def learn(
        cls, tokenizer: PreTrainedTokenizerFast, sources: list[np.ndarray], targets: list[np.ndarray]
    ) -> "MadeUpPlaceholders":
        tokens = [tokenizer.backend_tokenizer.id_to_token(token) or " " for token in range(len(tokenizer))]
        is_word, byte_tokens = np.array([token.strip().isalpha() for token in tokens]), set(BYTE_TOKENS)
        return cls(
            _translations(sources, targets, is_word),
            np.array([is_spaced_letter(token[0]) or token in byte_tokens for token in tokens]),
            np.array([token.startswith(" ") for token in tokens]),
            encode(tokenizer, [" "])[0][:-1],
        )

    def added(
        self, source: np.ndarray, target: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        # For each place, what stands there. New placeholders are -1, -2 and so on, until they get their numbers.
        sides = [[[token] for token in ids.tolist()] for ids in (source, target)]
        links, new = self._links(source, target, random), iter(range(-1, -2 * MAX_MADE_UP - 1, -1))
        for _ in range(min(random.geometric(0.5), MAX_MADE_UP, len(links) or 1)):
            draw, one = random.random(), next(new)
            if links and draw < REPLACE_SHARE:
                for side, ids, place in zip(sides, (source, target), links.pop(), strict=True):
                    side[place][-1:] = [*self.space * int(self.has_space[ids[place]]), one]
            elif links and draw < REPLACE_SHARE + WRAP_SHARE:
                first, other = links.pop(), next(new)
                near = [link for link in links if 0 < link[0] - first[0] <= 4 and 0 < link[1] - first[1] <= 4]
                last = links.pop(links.index(near[0])) if near else first
                for side, start, end in zip(sides, first, last, strict=True):
                    side[start].insert(0, one)
                    side[end].append(other)
            else:  # before or after the sentence
                place, tokens = (0, [one]) if random.random() < 0.3 else (-1, [*self.space, one])
                for side in sides:
                    side[place][:0] = tokens
        flat = [[token for place in side for token in place] for side in sides]
        in_order = [token for token in flat[0] if token < 0 or token in PLACEHOLDER_IDS]
        if (spare := len(PLACEHOLDER_IDS) - len(in_order)) < 0:
            return source, target
        # Few sentences have twenty spans, so the later numbers need practice of their own.
        skipped = random.integers(spare + 1) if random.random() < LATE_NUMBER_SHARE else 0
        numbered = dict(zip(in_order, PLACEHOLDER_IDS[skipped:], strict=False))
        source, target = (np.array([numbered.get(token, token) for token in side]) for side in flat)
        return source, target

    def _links(self, source: np.ndarray, target: np.ndarray, random: np.random.Generator) -> list[tuple[int, int]]:
        """The places of whole words that translate each other and no other, shuffled."""
        meets = self.twins[source][:, None] == target
        meets &= (meets.sum(0) == 1) & (meets.sum(1, keepdims=True) == 1)
        meets &= self._is_whole(source)[:, None] & self._is_whole(target)
        return [(left, right) for left, right in random.permutation(np.argwhere(meets)).tolist()]

    def _is_whole(self, ids: np.ndarray) -> np.ndarray:
        joined = self.continues_word[ids[1:]]
        return ~(np.append(False, joined) | np.append(joined, False))


def _translations(sources: list[np.ndarray], targets: list[np.ndarray], is_word: np.ndarray) -> np.ndarray:
    size = len(is_word)
    words = [[np.unique(ids[is_word[ids]]).astype(np.int64) for ids in side] for side in (sources, targets)]
    work = np.array([len(left) * len(right) for left, right in zip(*words, strict=True)])
    shortest_first = np.argsort(work, kind="stable")
    rows = shortest_first[: max(1, np.searchsorted(np.cumsum(work[shortest_first]), MAX_COUNTED_MEETINGS))]
    counts = [np.bincount(np.concatenate([side[row] for row in rows]), minlength=size) for side in words]
    meetings = np.concatenate([(words[0][row][:, None] * size + words[1][row]).ravel() for row in rows])
    keys, shared = np.unique(meetings, return_counts=True)
    left, right = np.divmod(keys, size)
    dice = 2 * shared / (counts[0][left] + counts[1][right])
    good = np.flatnonzero(
        (dice >= MIN_DICE) & (shared >= MIN_SHARED_PAIRS) & (counts[0][left] <= MAX_WORD_SHARE * len(rows))
    )
    best_first = good[np.argsort(-dice[good], kind="stable")]
    words_with_twins, first = np.unique(left[best_first], return_index=True)
    twins = np.full(size, -1)
    twins[words_with_twins] = right[best_first[first]]
    return twins
