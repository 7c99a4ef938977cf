"""How a sentence's protected spans and glossary terms get through the model, and back into its translation.

A masked span goes in as a placeholder token, and any other span as text. Terms start as text, so that the model knows
what they mean, and are masked only if it then fails to use them.

For a model without placeholders, every span that it can read starts as text. A masked span goes in as a stand-in
(`stand_ins.py`), and is left out if the model loses that too.

Numbers and names are treated as terms are. An emoji is always left out, because it would only confuse the model.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import cycle, groupby
from typing import NamedTuple

from transloom.data.vocabulary import Vocabulary
from transloom.text.spans import MARK, Span, SpanFinder, mask, pair_tags
from transloom.text.writing_systems import is_spaced_letter

from .facts import FACT_KINDS, Facts
from .glossary import count_uses
from .repair import MaskedTranslation, SourcePosition
from .stand_ins import StandIns
from .text_layer import Form

# A span of these kinds that the model has made up is deleted, because it would break the program or the page.
_HARMFUL_IF_INVENTED = ("tag", "field", "wrapped", "mark")
# These kinds are words of the sentence, which the model translates for as long as it gets them right.
_WORD_KINDS = ("term", *FACT_KINDS)


class ModelInput(NamedTuple):
    """A sentence as the tokenizer is to encode it."""

    text: str
    placeholder_ids: Sequence[int] = ()  # one for each mark in the text


class RestoredText(NamedTuple):
    """A hypothesis as text, with its spans put back."""

    text: str
    repaired: Sequence[Span] = ()  # the spans that a repair had to insert, correct or move
    lost: Sequence[Span] = ()  # those that went in as text or as stand-ins, and that the model did not write

    @property
    def fault_count(self) -> int:
        return len(self.repaired) + len(self.lost)


class ProtectedSentence:
    """A source sentence with its spans, which masks them for the model and restores them in what the model writes.

    Args:
        between: The sentence's text before, between and after its spans.
        spans: Its protected spans, its terms and its facts, in order.
        line_span_texts: The texts of the protected spans in the sentence's whole line. The model may add no copies.
    """

    def __init__(
        self,
        between: list[str],
        spans: list[Span],
        line_span_texts: frozenset[str],
        vocabulary: Vocabulary,
        finder: SpanFinder,
        facts: Facts,
        form: Form,
    ) -> None:
        self._between = between
        self._spans = spans
        self._line_span_texts = line_span_texts
        self._vocabulary = vocabulary
        self._finder = finder
        self._facts = facts
        self._form = form
        self._masked: set[Span] = set(facts.unreadable)
        self._distrusted: set[Span] = set()
        # The facts, whose lack would spoil the grammar, and later the spans that the model garbles in the right place.
        self._repairable = set(facts.spans).difference(facts.unreadable)
        texts = [*between, *(span.text for span in spans), *(span.translation for span in spans)]
        self._stand_ins = StandIns(vocabulary, " ".join(texts))
        if vocabulary.placeholder_ids:
            self.mask_protected_spans()
        else:
            self._masked.update(span for span in spans if not vocabulary.can_read(span.text))

    def has_words(self) -> bool:
        """Whether the sentence has any letters outside its spans. A name counts until the model has lost it."""
        between, _ = self._write_out(lambda span: span.kind == "name" and span not in self._masked)
        return any(map(str.isalpha, "".join(between)))

    def copy_without_model(self) -> str:
        """Returns the sentence as it is, but with the glossary's translation in place of each term."""
        text = self._between[0]
        for span, after in zip(self._spans, self._between[1:], strict=True):
            text += span.target_text + after
        return text

    def mask_protected_spans(self) -> None:
        """Masks every span that is neither a term nor a fact."""
        self._masked.update(span for span in self._spans if span.kind not in _WORD_KINDS)

    def mask_after_losing(self, lost: Sequence[Span]) -> None:
        """Masks what the model has lost. After that it is not trusted with any protected span as text.

        A span only moves on: from text to each form of stand-in, and then to being repaired, when it can no longer be
        lost. So the attempts come to an end.
        """
        self._stand_ins.note_losses(lost)
        self._masked.update(lost)
        self.mask_protected_spans()
        self._masked -= self._back_as_text()

    def _back_as_text(self) -> set[Span]:
        """Returns the spans that no stand-in could carry, and that are better repaired as text than left out."""
        return set(filter(self._stand_ins.have_failed, self._repairable))

    def distrust(self, restored: RestoredText) -> None:
        """Notes what a hypothesis has got wrong, so that the lesser ones are looked at more closely."""
        self._distrusted.update(restored.lost, restored.repaired)

    def masked_spans(self) -> list[Span]:
        return [span for span in self._spans if span in self._masked]

    def model_input(self) -> ModelInput:
        """Returns the sentence as the model is to read it, with the spans that are masked by now."""
        between, spans = self._write_out(lambda span: span.kind in _WORD_KINDS and span not in self._masked)
        between = self._form.for_model(MARK.join(between)).split(MARK)

        placeholders = self._placeholders()
        if not self._vocabulary.placeholder_ids:
            self._stand_ins.assign(self._to_carry())
        stretches = [between[0]]
        for span, after in zip(spans, between[1:], strict=True):
            if span in placeholders:
                stretches.append(after)
            elif span in self._stand_ins.texts:
                stretches[-1] = self._stand_ins.set_off(stretches[-1], span, after)
            elif span in self._masked:
                stretches[-1] = _close_gap(stretches[-1], after)
            else:
                stretches[-1] += span.text.replace(MARK, "") + after
        return ModelInput(mask(stretches, list(placeholders)).strip(), list(placeholders.values()))

    def restore(self, ids: Sequence[int], given_up: Collection[Span] = ()) -> RestoredText:
        """Returns a hypothesis as text that holds each protected span, and each masked term and fact, exactly once.

        What is `given_up` went in as text, and is now repaired instead of being reported as lost.
        """
        settled = self._masked.union(given_up, self._back_as_text())
        # The model translates the other terms and facts by itself. Every other span is written for it.
        unmasked_terms = [span for span in self._spans if span.kind == "term" and span not in settled]
        required = [span for span in self._spans if span.kind not in FACT_KINDS and span not in unmasked_terms]

        translation = self._decode(ids)
        translation.remove_after_final_stop(self._facts.spans)
        # A repair could not tell what the model has written in place of a stand-in, and so would leave that behind.
        lost_stand_ins = [span for span in self._stand_ins.texts if span not in translation.spans]
        garbled = self._mask_written_spans(translation, required)
        corrected, absent = self._correct_facts(translation, settled)
        corrected += self._delete_invented_numbers(translation, self._distrusted.union(corrected, absent))
        translation.text = self._form.for_reader(translation.text)

        wanted = {*required, *absent}.difference(translation.spans)
        missing = [span for span in self._spans if span in wanted]
        positions = self._source_positions({*missing, *translation.spans})
        for span in missing:
            translation.insert(span, positions[span])
        moved = translation.restore_order(required)
        empty_tags = translation.fill_empty_tags(self._tags_around_words())

        # Terms are checked last, because a repair may land inside one.
        lost = _unused_terms(unmasked_terms, translation.text, self._form)
        lost += [span for span in missing if span not in settled] + lost_stand_ins
        if not self._vocabulary.placeholder_ids:  # a garbled link may have fallen apart, so a stand-in does better
            garbled_as_text = [span for span in garbled if span not in settled]
            self._repairable.update(garbled_as_text)
            lost += garbled_as_text
        inserted = [span for span in missing if span.kind != "emoji"]
        text = translation.unmask(positions, self._form.in_same_case)
        return RestoredText(text, garbled + corrected + inserted + moved + empty_tags, lost)

    def _write_out(self, is_text: Callable[[Span], bool]) -> tuple[list[str], list[Span]]:
        """Returns the text between the spans, and the spans, once some of them have become ordinary text again."""
        between, spans = [self._between[0]], []
        for span, after in zip(self._spans, self._between[1:], strict=True):
            if is_text(span):
                between[-1] += span.text + after
            else:
                spans.append(span)
                between.append(after)
        return between, spans

    def _correct_facts(self, translation: MaskedTranslation, settled: set[Span]) -> tuple[list[Span], list[Span]]:
        """Puts facts in place of what the model has written for them. Returns those corrected, and those still absent.

        While the model may yet do better with a placeholder, a wrong fact is left, and counts as absent.
        """
        corrected, absent, replacements = [], [], {}
        for span, written in self._facts.lost_in(translation.text, translation.spans):
            is_copy = written is not None and translation.text[slice(*written)] == span.text  # as 4,817 in German
            if written is None or written in replacements or not (is_copy or span in settled):
                absent.append(span)
                continue
            replacements[written] = span
            if not is_copy:
                corrected.append(span)
        for (start, end), span in sorted(replacements.items(), reverse=True):
            translation.replace(start, end, span)
        return corrected, absent

    def _delete_invented_numbers(self, translation: MaskedTranslation, distrusted: set[Span]) -> list[Span]:
        """Deletes what a model writes beside a number that it cannot copy, as in "Nummer 12 82" for "number 82".

        Returns the source's numbers if it deletes any. A model that has made no mistake is left to write what it likes.
        """
        numbers = [span for span in self._spans if span.kind == "number" and span in distrusted]
        invented = self._facts.invented_in(translation.text, translation.spans) if numbers else []
        for number in reversed(invented):
            has_space = translation.text[: number.start].endswith(" ")
            translation.delete(number.start - 1 if has_space else number.start, number.end)
        return numbers if invented else []

    def _placeholders(self) -> dict[Span, int]:
        """Returns the placeholder id of each masked span, in order. If the ids run out, they start again."""
        return dict(zip(self._to_carry(), cycle(self._vocabulary.placeholder_ids)))

    def _to_carry(self) -> list[Span]:
        """Returns the masked spans that the model is to place, in order."""
        return [span for span in self._spans if span in self._masked and span.kind != "emoji"]

    def _decode(self, ids: Sequence[int]) -> MaskedTranslation:
        """Returns a hypothesis with a span for each placeholder. One that is repeated or made up is dropped."""
        if self._stand_ins.texts:
            return self._stand_ins.put_spans_back(self._vocabulary.decode(ids))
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
        between, spans = self._write_out(lambda span: span.kind in FACT_KINDS and span not in self._masked)
        indices = {span: index for index, span in enumerate(spans)}
        tags = set()
        for tag, partner in pair_tags(spans).items():
            if tag.opens:
                inside = "".join(between[indices[tag] + 1 : indices[partner] + 1])
                if any(map(str.isalnum, inside)):
                    tags.add(tag)
        return tags

    def _source_positions(self, written_for_model: set[Span]) -> dict[Span, SourcePosition]:
        between, spans = self._write_out(lambda span: span.kind in FACT_KINDS and span not in written_for_model)
        text = MARK.join(between)
        positions = [SourcePosition.of_mark(text, index) for index, character in enumerate(text) if character == MARK]
        return dict(zip(spans, positions, strict=True))


def _close_gap(before: str, after: str) -> str:
    """Returns the text on the two sides of a span that is left out, with a space only where a word needs one."""
    if after.startswith(tuple(" .,;:!?)")):
        return before.rstrip(" ") + after
    if is_spaced_letter(before[-1:]) and is_spaced_letter(after[:1]):
        return f"{before} {after}"
    return before + after


def _unused_terms(terms: list[Span], text: str, form: Form) -> list[Span]:
    """Returns the terms whose translation comes less often in `text` than the source calls for."""
    needed = Counter(term.translation for term in terms)
    return [term for term in terms if count_uses(form.in_same_case(term.translation), text) < needed[term.translation]]
