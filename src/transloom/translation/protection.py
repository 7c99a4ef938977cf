"""How a sentence's protected spans and glossary terms get through the model, and back into its translation.

A masked span goes in as a placeholder token, or is left out if the model knows no placeholders. Any other span goes in
as text. Terms start as text, so that the model knows what they mean, and are masked only if it then fails to use them.
For a model without placeholders, every span starts as text.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle, groupby
from typing import NamedTuple

from transloom.data.tokenizer import Vocabulary
from transloom.text.spans import MARK, Span, SpanFinder, mask, pair_tags

from .glossary import count_uses
from .repair import MaskedTranslation, SourcePosition

# A span of these kinds that the model has made up is deleted, because it would break the program or the page.
_HARMFUL_IF_INVENTED = ("tag", "field", "wrapped", "mark")


class ModelInput(NamedTuple):
    """A sentence as the tokenizer is to encode it."""

    text: str
    placeholder_ids: Sequence[int] = ()  # one for each mark in the text


class RestoredText(NamedTuple):
    """A hypothesis as text, with its spans put back."""

    text: str
    repaired: Sequence[Span] = ()  # the spans that a repair had to insert, correct or move
    lost: Sequence[Span] = ()  # the spans and terms that went in as text, and that the model did not write

    @property
    def fault_count(self) -> int:
        return len(self.repaired) + len(self.lost)


class ProtectedSentence:
    """A source sentence with its spans, which masks them for the model and restores them in what the model writes.

    Args:
        between: The sentence's text before, between and after its spans.
        spans: Its protected spans and its terms, in order.
        line_span_texts: The texts of the protected spans in the sentence's whole line. The model may add no copies.
    """

    def __init__(
        self,
        between: list[str],
        spans: list[Span],
        line_span_texts: frozenset[str],
        vocabulary: Vocabulary,
        finder: SpanFinder,
    ) -> None:
        self._between = between
        self._spans = spans
        self._line_span_texts = line_span_texts
        self._vocabulary = vocabulary
        self._finder = finder
        self._masked: set[Span] = set()
        if vocabulary.placeholder_ids:
            self.mask_protected_spans()

    def has_words(self) -> bool:
        """Whether the sentence has any letters outside its spans."""
        return any(map(str.isalpha, "".join(self._between)))

    def copy_without_model(self) -> str:
        """Returns the sentence as it is, but with the glossary's translation in place of each term."""
        text = self._between[0]
        for span, after in zip(self._spans, self._between[1:], strict=True):
            text += span.target_text + after
        return text

    def mask_protected_spans(self) -> None:
        """Masks every span that is not a term."""
        self._masked.update(span for span in self._spans if span.kind != "term")

    def mask_after_losing(self, lost: Sequence[Span]) -> None:
        """Masks what the model has lost. After that it is not trusted with any protected span as text."""
        self._masked.update(lost)
        self.mask_protected_spans()

    def model_input(self) -> ModelInput:
        """Returns the sentence as the model is to read it, with the spans that are masked by now."""
        between = [self._between[0]]
        for span, after in zip(self._spans, self._between[1:], strict=True):
            if span in self._masked:
                between.append(after)
            else:
                between[-1] += span.text.replace(MARK, "") + after
        if not self._masked:
            return ModelInput(between[0])
        if not self._vocabulary.placeholder_ids:
            words = " ".join(between).split()
            return ModelInput(" ".join(words))
        placeholders = self._placeholders()
        return ModelInput(mask(between, list(placeholders)), list(placeholders.values()))

    def restore(self, ids: Sequence[int]) -> RestoredText:
        """Returns a hypothesis as text that holds each protected span and each masked term exactly once."""
        # The model translates an unmasked term by itself. Every other span is written for it.
        unmasked_terms = [span for span in self._spans if span.kind == "term" and span not in self._masked]
        required = [span for span in self._spans if span not in unmasked_terms]
        positions = self._source_positions()

        translation = self._decode(ids)
        garbled = self._mask_written_spans(translation, required)
        missing = [span for span in required if span not in translation.spans]
        for span in missing:
            translation.insert(span, positions[span])
        moved = translation.restore_order(required)
        empty_tags = translation.fill_empty_tags(self._tags_around_words())

        # Terms are checked last, because a repair may land inside one.
        lost = _unused_terms(unmasked_terms, translation.text)
        lost += [span for span in missing if span not in self._masked]
        return RestoredText(translation.unmask(positions), garbled + missing + moved + empty_tags, lost)

    def _placeholders(self) -> dict[Span, int]:
        """Returns the placeholder id of each masked span, in order. If the ids run out, they start again."""
        masked = [span for span in self._spans if span in self._masked]
        return dict(zip(masked, cycle(self._vocabulary.placeholder_ids)))

    def _decode(self, ids: Sequence[int]) -> MaskedTranslation:
        """Returns a hypothesis with a span for each placeholder. One that is repeated or made up is dropped."""
        unplaced: dict[int, list[Span]] = defaultdict(list)  # by placeholder id
        for span, placeholder_id in self._placeholders().items():
            unplaced[placeholder_id].append(span)

        translation = MaskedTranslation()
        for are_placeholders, run in groupby(ids, key=lambda token_id: token_id in self._vocabulary.placeholder_ids):
            if are_placeholders:
                for placeholder_id in run:
                    if unplaced[placeholder_id]:
                        translation.append_span(unplaced[placeholder_id].pop(0))
            else:
                translation.append_text(self._vocabulary.decode(list(run)).replace(MARK, ""))
        return translation

    def _mask_written_spans(self, translation: MaskedTranslation, required: list[Span]) -> list[Span]:
        """Masks the spans that the model has spelled out as text, and deletes those that it should not have written.

        Returns the required spans of which it wrote only a garbled copy, such as `{nahme}` for `{name}`.
        """
        missing = [span for span in required if span not in translation.spans]
        # No span may reach across a mark, so each mark becomes a line break, and a match that holds one is ignored.
        written = self._finder.find(translation.text.replace(MARK, "\n"))
        written = [copy for copy in written if "\n" not in copy.text]

        originals: dict[Span, Span] = {}  # the source's span that each written one stands for
        for copy in written:
            same_text = [span for span in missing if span.shown == copy.text]
            if same_text:
                originals[copy] = same_text[0]
                missing.remove(same_text[0])
        garbled = []
        for copy in written:
            same_kind = [span for span in missing if span.kind == copy.kind]
            if same_kind and copy not in originals:
                originals[copy] = same_kind[0]
                missing.remove(same_kind[0])
                garbled.append(same_kind[0])

        ends = {copy.end for copy in written}
        for copy in reversed(written):  # from the right, so that the offsets of the others stay true
            if copy in originals:
                translation.replace(copy.start, copy.end, originals[copy])
            elif copy.kind in _HARMFUL_IF_INVENTED or any(copy.text in text for text in self._line_span_texts):
                # The space before it goes too, unless that is the end of another span.
                has_free_space = translation.text[: copy.start].endswith(" ") and copy.start not in ends
                translation.delete(copy.start - 1 if has_free_space else copy.start, copy.end)
        return garbled

    def _tags_around_words(self) -> set[Span]:
        """Returns the opening tags that have letters or digits between them and their closing tags."""
        indices = {span: index for index, span in enumerate(self._spans)}
        tags = set()
        for tag, partner in pair_tags(self._spans).items():
            if tag.opens:
                inside = "".join(self._between[indices[tag] + 1 : indices[partner] + 1])
                if any(map(str.isalnum, inside)):
                    tags.add(tag)
        return tags

    def _source_positions(self) -> dict[Span, SourcePosition]:
        text = MARK.join(self._between)
        positions = [SourcePosition.of_mark(text, index) for index, character in enumerate(text) if character == MARK]
        return dict(zip(self._spans, positions, strict=True))


def _unused_terms(terms: list[Span], text: str) -> list[Span]:
    """Returns the terms whose translation comes less often in `text` than the source calls for."""
    needed = Counter(term.translation for term in terms)
    return [term for term in terms if count_uses(term.translation, text) < needed[term.translation]]
