"""Teaching a model to copy placeholder tokens from its source into the right place of its translation.

When a text is translated, a placeholder stands in for each link, format field or tag. A model learns about them in two
ways: from the spans that its training pairs really hold, and from placeholders that are made up for ordinary words.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import xxhash

from transloom.text.spans import MARK, Span, SpanFinder, mask, text_between

from .alignment import MAX_WORD_SHARE, MIN_DICE, Link, WordAlignment
from .vocabulary import Side, Vocabulary

# One pair in so many keeps its spans as text, because `generate()` and other engines give them to the model as text.
# A pair with the user's own codes is always masked, or the model would learn to write them unasked.
UNMASKED_EVERY = 8

MAX_MADE_UP = 4  # in one pair
# A made-up placeholder replaces a word, or wraps some words as a pair of tags does, or else stands beside the sentence.
REPLACE_SHARE, WRAP_SHARE = 0.65, 0.25
MAX_WRAPPED_DISTANCE = 4
BEFORE_SENTENCE_SHARE = 0.3
# Few sentences have twenty spans, so in this share of the pairs the numbering starts late, to practise the later ids.
LATE_NUMBERING_SHARE = 0.2


class _MaskedText(NamedTuple):
    text: str  # with a mark in place of each span
    placeholder_ids: Sequence[int] = ()  # one for each mark


def encode_with_spans(
    vocabulary: Vocabulary, sources: Sequence[str], targets: Sequence[str], finder: SpanFinder
) -> tuple[list[list[int]], list[list[int]]]:
    """Encodes pairs so that a span which stands unchanged on both sides becomes the same placeholder on both."""
    masked_sources, masked_targets = [], []
    for source, target in zip(sources, targets, strict=True):
        masked_source, masked_target = _mask_shared_spans(source, target, finder, vocabulary.placeholder_ids)
        masked_sources.append(masked_source)
        masked_targets.append(masked_target)

    def encode(texts: list[_MaskedText], side: Side) -> list[list[int]]:
        placeholders = [masked.placeholder_ids for masked in texts]
        return vocabulary.encode_masked([masked.text for masked in texts], placeholders, side)

    return encode(masked_sources, "source"), encode(masked_targets, "target")


def _mask_shared_spans(
    source: str, target: str, finder: SpanFinder, placeholder_ids: Sequence[int]
) -> tuple[_MaskedText, _MaskedText]:
    """Masks the spans that both sides have. Placeholders are numbered in the order of the source."""
    unmasked = _MaskedText(source), _MaskedText(target)
    source_spans = finder.find(source)
    if not source_spans:
        return unmasked
    if xxhash.xxh3_64_intdigest(source.encode()) % UNMASKED_EVERY == 0 and not finder.custom_patterns.find(source):
        return unmasked

    target_spans = finder.find(target)
    source_ids: dict[Span, int] = {}
    target_ids: dict[Span, int] = {}
    for span in source_spans[: len(placeholder_ids)]:
        copies = [other for other in target_spans if other.text == span.text and other not in target_ids]
        if copies:
            source_ids[span] = target_ids[copies[0]] = placeholder_ids[len(source_ids)]

    masked_source, masked_target = _mask(source, source_ids), _mask(target, target_ids)
    if masked_source.text.count(MARK) != len(source_ids) or masked_target.text.count(MARK) != len(target_ids):
        return unmasked  # the text itself holds the mark's character
    return masked_source, masked_target


def _mask(text: str, ids: dict[Span, int]) -> _MaskedText:
    spans = sorted(ids, key=lambda span: span.start)
    return _MaskedText(mask(text_between(text, spans), spans), [ids[span] for span in spans])


class MadeUpPlaceholders:
    """Adds placeholders to pairs that have no spans, at words that are known to translate each other."""

    def __init__(self, vocabulary: Vocabulary, alignment: WordAlignment) -> None:
        self._placeholder_ids = vocabulary.placeholder_ids
        self._alignment = alignment
        self._space = vocabulary.spell(" ")
        self._starts_with_space = [token.startswith(" ") for token in vocabulary.tokens_of(range(len(vocabulary)))]

    def add_to(
        self, source: np.ndarray, target: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pair with a few new placeholders, each at the same word of the source and of the target."""
        # Each token gets a slot of its own, so that tokens can be added without moving the others' indices.
        sides = [[[token_id] for token_id in ids.tolist()] for ids in (source, target)]
        links = self._alignment.links(source, target, MIN_DICE, MAX_WORD_SHARE)
        random.shuffle(links)
        temporary_ids = count(-1, -1)  # the real ids follow the source's order, which is not known until the end

        for _ in range(min(random.geometric(0.5), MAX_MADE_UP, len(links) or 1)):
            draw, new_id = random.random(), next(temporary_ids)
            if links and draw < REPLACE_SHARE:
                for slots, ids, index in zip(sides, (source, target), links.pop(), strict=True):
                    space = self._space if self._starts_with_space[ids[index]] else []
                    slots[index][-1:] = [*space, new_id]
            elif links and draw < REPLACE_SHARE + WRAP_SHARE:
                closing_id = next(temporary_ids)
                first_link = links.pop()
                last_link = _pop_link_just_after(first_link, links) or first_link
                for slots, first, last in zip(sides, first_link, last_link, strict=True):
                    slots[first].insert(0, new_id)
                    slots[last].append(closing_id)
            elif random.random() < BEFORE_SENTENCE_SHARE:
                for slots in sides:
                    slots[0].insert(0, new_id)
            else:
                for slots in sides:
                    slots[-1] = [*self._space, new_id, *slots[-1]]  # the last slot holds the end token

        new_source, new_target = ([token_id for slot in slots for token_id in slot] for slots in sides)
        return self._renumber(new_source, new_target, random) or (source, target)

    def _renumber(
        self, source: list[int], target: list[int], random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Numbers the old and the new placeholders in the source's order. Returns None if there are too many."""
        placeholders = [token_id for token_id in source if token_id < 0 or token_id in self._placeholder_ids]
        spare_ids = len(self._placeholder_ids) - len(placeholders)
        if spare_ids < 0:
            return None
        first = int(random.integers(spare_ids + 1)) if random.random() < LATE_NUMBERING_SHARE else 0
        real_ids = dict(zip(placeholders, self._placeholder_ids[first:], strict=False))
        return (
            np.array([real_ids.get(token_id, token_id) for token_id in source]),
            np.array([real_ids.get(token_id, token_id) for token_id in target]),
        )


def _pop_link_just_after(first: Link, links: list[Link]) -> Link | None:
    """Takes a link out of `links` whose words closely follow those of `first` on both sides, if there is one."""
    for link in links:
        if link.closely_follows(first, MAX_WRAPPED_DISTANCE):
            links.remove(link)
            return link
    return None
