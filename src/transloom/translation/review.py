"""Telling the user which translations need a human: the warnings as they come, and a summary at the end.

The rank of a sentence is the model's own score. It is not turned into a probability of being right, because that would
be fitted to one corpus, and mislead on other text.
"""

import logging
import re
from collections import Counter
from typing import Any, NamedTuple

from transloom.text.spans import MARK

from .line_breaks import on_one_line
from .results import Translation

log = logging.getLogger(__name__)

MAX_WARNINGS_OF_A_KIND = 10
MAX_LISTED = 10
REVIEWED_SHARE = 0.2  # no more of the translations than this are listed
SHOWN_CHARACTERS = 100

_PARTICULARS = re.compile(r"""(?<!\w)['"].*['"]|an inline tag|\d+""")
_TAG_OR_CONTROL = re.compile(rf"</?{MARK}\d+/?>|[\x00-\x1f\x7f-\x9f]")


def review_fields(translation: Translation) -> dict[str, Any]:
    """Returns a translation with all that a reviewer can rank it by, as plain values."""
    return {
        "text": translation.text,
        "score": translation.weakest.score if translation.weakest else None,
        "repaired": translation.is_repaired,
        "from_memory": translation.is_reused,
        "warnings": translation.warnings,
    }


class _Doubt(NamedTuple):
    """A translation that may be worth checking. The least is the most so."""

    rank: tuple[bool, float]
    place: str
    text: str


class Review:
    """Counts the translations of one job, and remembers the most doubtful ones. It needs constant memory."""

    def __init__(self) -> None:
        self.translated = self.reused = self.repaired = self.warned = 0
        self._warnings_by_kind: Counter[str] = Counter()
        self._doubts: list[_Doubt] = []

    def add(self, place: str, translation: Translation) -> None:
        """Takes note of a translation, and logs its warnings. `place` is where to find it, such as "Line 7"."""
        for warning in translation.warnings:
            kind = _PARTICULARS.sub("…", warning)
            self._warnings_by_kind[kind] += 1
            if self._warnings_by_kind[kind] <= MAX_WARNINGS_OF_A_KIND:
                log.warning("%s: %s", place, warning)
        self.warned += bool(translation.warnings)
        self.repaired += translation.is_repaired
        self.reused += translation.is_reused
        self.translated += bool(translation.weakest or translation.is_reused)
        if weakest := translation.weakest:
            doubt = _Doubt((not translation.is_repaired, weakest.score), place, weakest.text)
            self._doubts = sorted([*self._doubts, doubt])[:MAX_LISTED]

    def log_summary(self, unit: str) -> None:
        """Logs the counts, and lists what is most worth checking. `unit` names what was counted, such as "Lines"."""
        for kind, count in self._warnings_by_kind.items():
            if count > MAX_WARNINGS_OF_A_KIND:
                log.warning("%s more like this: %s", f"{count - MAX_WARNINGS_OF_A_KIND:,}", kind)
        log.info(
            f"{unit} translated: {self.translated:,}. From memory: {self.reused:,}. "
            f"With a warning: {self.warned:,}, of which repaired: {self.repaired:,}."
        )
        if doubts := self._doubts[: max(self.repaired, round(REVIEWED_SHARE * self.translated))]:
            log.info("Most worth checking, with the model's score, of which 0 is the best:")
        for (is_intact, score), place, text in doubts:
            shown = _TAG_OR_CONTROL.sub("", on_one_line(text))[:SHOWN_CHARACTERS]
            log.info("  %s, %.2f%s: %s", place, score, "" if is_intact else ", repaired", shown)
