"""Seeing a sentence's protected spans and glossary terms through the model.

A hidden span goes in as a placeholder token, or is left out if the model knows none. The others go in as text.
Terms start as text, so that the model knows what they mean, and are hidden only if it then fails to use them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, islice
from typing import NamedTuple

from transloom.data.tokenizer import Vocabulary
from transloom.text.spans import MARK, Span, SpanFinder, mask, partners_of

from .glossary import uses
from .repair import Draft, Place

# A model that makes one of these up would break the program or the page.
_NEVER_INVENTED = ("tag", "field", "wrapped", "mark")


class Reading(NamedTuple):
    text: str
    repaired: list[Span]
    unused: list[Span]  # of those that went in as text

    @property
    def faults(self) -> int:
        return len(self.repaired) + len(self.unused)


@dataclass
class Guard:
    between: list[str]  # the sentence's text before, between and after its spans
    spans: list[Span]
    hidden: set[Span]
    vocabulary: Vocabulary
    finder: SpanFinder
    in_line: frozenset[str]  # the spans of the whole line, none of which may come twice

    @property
    def has_words(self) -> bool:
        return any(map(str.isalpha, "".join(self.between)))

    def copy(self) -> str:
        texts = [span.translation or span.text for span in self.spans]
        return "".join(before + text for before, text in zip(self.between, [*texts, ""], strict=True))

    def source(self) -> tuple[str, list[int]]:
        """The text for the model, and the placeholders for its marks."""
        between, hidden = [self.between[0]], []
        for span, after in zip(self.spans, self.between[1:], strict=True):
            if span in self.hidden:
                between.append(after)
                hidden.append(span)
            else:
                between[-1] += span.text.replace(MARK, "") + after
        if not self.vocabulary.placeholder_ids:
            return " ".join(" ".join(between).split()) if hidden else between[0], []
        return mask(between, hidden), list(islice(cycle(self.vocabulary.placeholder_ids), len(hidden)))

    def hide(self, unused: list[Span]) -> None:
        """A model that lost one span as text is not trusted with the others."""
        self.hidden |= {*unused, *(span for span in self.spans if span.kind != "term")}

    def read(self, ids: Sequence[int]) -> Reading:
        """A model's output, with every hidden span in it once."""
        draft = self._decode(ids)
        shown_terms = [span for span in self.spans if span.kind == "term" and span not in self.hidden]
        wanted = [span for span in self.spans if span not in shown_terms]
        repaired = self._adopt_text(draft, [span for span in wanted if span not in draft.spans])
        missing = [span for span in wanted if span not in draft.spans]
        places = self._places()
        for span in missing:
            draft.insert(span, places[span])
        repaired += missing + draft.put_in_order(wanted)
        repaired += draft.fill_empty_tags(self._tags_with_words())
        # Only now, because a repair may land inside a term.
        counts = Counter(span.translation for span in shown_terms)
        unused = [span for span in shown_terms if uses(span.translation, draft.text) < counts[span.translation]]
        return Reading(draft.filled(places), repaired, unused + [span for span in missing if span not in self.hidden])

    def _decode(self, ids: Sequence[int]) -> Draft:
        waiting = list(
            zip(cycle(self.vocabulary.placeholder_ids), (span for span in self.spans if span in self.hidden))
        )
        draft = Draft()
        for are_placeholders, run in groupby(ids, key=self.vocabulary.placeholder_ids.__contains__):
            if not are_placeholders:
                draft.append(self.vocabulary.decode(list(run)).replace(MARK, ""))
            for token in run if are_placeholders else ():
                if found := next((entry for entry in waiting if entry[0] == token), None):
                    waiting.remove(found)
                    draft.append(found[1])
        return draft

    def _adopt_text(self, draft: Draft, missing: list[Span]) -> list[Span]:
        """Deals with spans that the model spelled out. Returns those that replaced a garbled copy of themselves."""
        # A line break in each mark's place, because no span may reach across one.
        written = self.finder.find(draft.text.replace(MARK, "\n"))
        written = [found for found in written if "\n" not in found.text]
        meant: dict[Span, Span | None] = {}
        for found in written:
            if same := next((span for span in missing if span.shown == found.text), None):
                meant[found] = missing.pop(missing.index(same))
        garbled = []
        for found in (found for found in written if found not in meant):
            if alike := next((span for span in missing if span.kind == found.kind), None):
                meant[found] = missing.pop(missing.index(alike))
                garbled.append(alike)
            elif found.kind in _NEVER_INVENTED or found.text in self.in_line:
                meant[found] = None
        for found in sorted(meant, key=lambda found: -found.start):
            draft.replace(found.start, found.end, meant[found])
        return garbled

    def _tags_with_words(self) -> set[Span]:
        """The opening tags that have words between them and their closing ones."""
        places, partners = {span: place for place, span in enumerate(self.spans)}, partners_of(self.spans)
        inside = {span: self.between[places[span] + 1 : places[other] + 1] for span, other in partners.items()}
        return {span for span, texts in inside.items() if any(map(str.isalnum, "".join(texts)))}

    def _places(self) -> dict[Span, Place]:
        """Where each span stands in the source."""
        text = MARK.join(self.between)
        marks = (index for index, character in enumerate(text) if character == MARK)
        return {span: Place.of(text, index) for span, index in zip(self.spans, marks, strict=True)}
