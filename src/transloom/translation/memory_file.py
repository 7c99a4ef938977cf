"""Loading a memory from corpora, and settling the disagreements among their entries."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from transloom.common.errors import InputError
from transloom.corpus.readers.pair import NoPairsError, OtherLanguagesError, Pair
from transloom.corpus.settings import ReadSettings

from .memory import Memory, match_key

log = logging.getLogger(__name__)

_DATE_COLUMN = re.compile(
    r"(change[\W_]?)?date|(last[\W_]?)?(modified|updated)([\W_]?(at|on))?|timestamp", re.IGNORECASE
)


def load_memory(corpora: list[str], settings: ReadSettings) -> Memory:
    """Returns the memory that some corpora make. Where they disagree, the last one wins."""
    return Memory(entry for corpus in corpora for entry in settled_entries(_read_pairs(corpus, settings), corpus))


def _read_pairs(corpus: str, settings: ReadSettings) -> list[Pair]:
    from transloom.corpus.locate import locate_all  # only now, because `datasets` takes a second to load

    pairs: list[Pair] = []
    for part in locate_all(corpus, settings).parts:
        try:
            pairs += part.read()
        except OtherLanguagesError as error:  # a folder may hold files in other languages too
            log.warning("%s", error)
    if not any(map(_is_approved, pairs)):
        raise NoPairsError(
            f"The memory {corpus} has no approved translation of {settings.source_lang} to {settings.target_lang}."
        )
    return pairs


def _is_approved(pair: Pair) -> bool:
    return bool(pair.source.strip() and pair.target.strip()) and not pair.skipped and not pair.ragged


def settled_entries(pairs: Iterable[Pair], origin: object) -> list[tuple[str, str]]:
    """Returns one translation for each source among the approved pairs: the latest by date, or else the commonest."""
    pairs_by_source: dict[str, list[Pair]] = defaultdict(list)
    for pair in filter(_is_approved, pairs):
        pairs_by_source[match_key(pair.source)].append(pair)

    entries = []
    for source, rivals in pairs_by_source.items():
        if len({pair.target for pair in rivals}) > 1:
            dates = [_date_of(pair, origin) for pair in rivals]
            rivals = [pair for pair, date in zip(rivals, dates, strict=True) if date == max(dates)]
        # Among equally common ones the last wins, since a correction is added at the end.
        [(target, _)] = Counter(pair.target for pair in reversed(rivals)).most_common(1)
        entries.append((source, target))
    return entries


def _date_of(pair: Pair, origin: object) -> datetime:
    """Returns when a pair was last changed. One without a date is older than any that has one."""
    columns = json.loads(pair.other_columns or "{}")
    text = pair.date or next((str(value) for name, value in columns.items() if _DATE_COLUMN.fullmatch(name)), "")
    try:
        date = datetime.fromisoformat(text.strip()) if text.strip() else datetime.min
    except ValueError:
        raise InputError(
            f"{origin}, line {pair.line}: the date {text[:40]!r} must decide between two translations. "
            "Write it with the year first, as 2026-12-31."
        ) from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
