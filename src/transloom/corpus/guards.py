"""Faults that no rule can see in a single pair. Each is repaired and counted or, if that would be a guess, refused."""

from collections import Counter

import numpy as np
import pyarrow as pa

from transloom.text.identifier import NO_LANGUAGE, identifiable_code, language_probabilities
from transloom.text.languages import language_code, language_of_country

from .cache import derive_columns
from .chinese import unify_script
from .cleaning import is_translation
from .origin import Origin, spread
from .settings import ReadSettings, refusal_by
from .slips import find_slips
from .stored_table import Columns

# A larger share of a file is not dropped, but refused: the user can mend it, and would miss so many pairs.
MAX_DROPPED_SHARE = 0.05
FEW_RAGGED_ROWS, FEW_SLIPPED_ROWS = 5, 50  # so few are dropped, whatever their share
SLIP_MARGIN_ROWS = 5  # lengths show the ends of a slip only roughly

SAMPLE_ROWS, MIN_SAMPLE_ROWS = 400, 20  # of the corpus, and of each file
# A text is clearly in one language and not another if that one is so many times likelier.
CLEAR_ODDS = 5
MIN_SWAPPED_ROWS = 3
MIN_IDENTIFIABLE_WIDTH, MIN_IDENTIFIED_ROWS, MAX_IDENTIFIED_ROWS = 25, 10, 40
FOREIGN_ODDS, MIN_FOREIGN_SHARE = 20, 0.8


def refuse_country_codes(settings: ReadSettings) -> None:
    """Refuses `cn` for Chinese, unless the other label shows that the two name no languages at all."""
    labels = {"source": settings.source_lang, "target": settings.target_lang}
    if "wrong_language" in settings.disable_rules:
        return
    if not all(language_code(label) or language_of_country(label) for label in labels.values()):
        return
    for side, label in labels.items():
        if meant := language_of_country(label):
            raise refusal_by(
                "wrong_language",
                f"{label!r} is the code of a country, and of no language. Did you mean {meant}? If your files say "
                f"{label}, give --{side}_lang {meant} --{side}_column {label} (in fit, both start with --data.).",
            )


def apply_guards(origins: list[Origin], settings: ReadSettings) -> None:
    """Runs the guards that are on. Each relies on the repairs of those before it."""
    disabled = settings.disable_rules
    for origin in origins:
        if "ragged" not in disabled:
            _drop_ragged_rows(origin)
        if "swapped" not in disabled and is_translation(settings):
            _turn_swapped_pairs(origin, settings)
        if "wrong_language" not in disabled and is_translation(settings):
            _refuse_other_languages(origin, settings)
        # Within one language, as in a dialogue, a line may rightly repeat its neighbour.
        if "slipped" not in disabled and language_code(settings.source_lang) != language_code(settings.target_lang):
            _drop_slipped_rows(origin)
    if "mixed_script" not in disabled and not settings.chinese_script:
        unify_script(origins, settings)


def _drop_ragged_rows(origin: Origin) -> None:
    is_ragged = origin.pairs.column("ragged")
    for rows in origin.kept_by_part():
        ragged = rows[is_ragged[rows]]
        if len(ragged) > max(FEW_RAGGED_ROWS, MAX_DROPPED_SHARE * len(rows)):
            raise refusal_by(
                "ragged",
                f"{len(ragged):,} of {len(rows):,} rows have more cells than their table has columns, so sentences "
                f"would be cut at a separator inside them. The first is {origin.place(ragged[0])}. Save the file "
                "with such cells in quotes. If the further cells are notes, name their column in a header.",
            )
        origin.drop("ragged", ragged)


def _turn_swapped_pairs(origin: Origin, settings: ReadSettings) -> None:
    source, target = identifiable_code(settings.source_lang), identifiable_code(settings.target_lang)
    if not (source and target):
        return

    def directions(batch: Columns) -> Columns:
        pairs = zip(batch["source"], batch["target"], strict=True)
        return {"direction": [_direction(*pair, source, target) for pair in pairs]}

    swapped = []
    for rows in origin.kept_by_part():
        sample = spread(rows, max(MIN_SAMPLE_ROWS, SAMPLE_ROWS * len(rows) // len(origin.pairs)))
        found: Counter[int] = Counter(directions(origin.pairs.take(sample))["direction"])
        if found[-1] < MIN_SWAPPED_ROWS and found[-1] <= len(sample) / 2:
            continue
        if found[1]:  # some are the right way round, so each pair has to be looked at
            key = f"{source} {target}"
            table = derive_columns(origin.pairs, rows, directions, {"direction": pa.int8()}, key, "Identifying")
            rows = rows[_are_swapped(table.column("direction"))]
        if settings.source_column or settings.target_column:
            raise refusal_by(
                "swapped",
                f"The sides look swapped in {origin.place(rows[0], rows[-1])}: the source reads as {target} and the "
                f"target as {source}. Check --source_column and --target_column (in fit: --data.source_column ...).",
            )
        origin.warnings.append(f"Turned round {len(rows):,} swapped pairs in {origin.place(rows[0], rows[-1])}.")
        swapped.append(rows)
    if swapped:
        origin.turn_round(np.concatenate(swapped), settings)


def _direction(left: str, right: str, source: str, target: str) -> int:
    """Returns 1 if `left` is clearly in the source language and `right` in the target, -1 for the reverse, else 0."""
    of_left, of_right = language_probabilities(left), language_probabilities(right)
    for direction, (one, other) in [(1, (source, target)), (-1, (target, source))]:
        if of_left[one] > CLEAR_ODDS * of_left[other] and of_right[other] > CLEAR_ODDS * of_right[one]:
            return direction
    return 0


def _are_swapped(directions: np.ndarray) -> np.ndarray:
    """A pair too short to tell counts as swapped if the nearest clear pair on each side of it is."""
    clear, rows = np.flatnonzero(directions), np.arange(len(directions))
    above = clear[np.maximum(np.searchsorted(clear, rows, side="right") - 1, 0)]
    below = clear[np.minimum(np.searchsorted(clear, rows), len(clear) - 1)]
    return (directions[above] == -1) & (directions[below] == -1)


def _refuse_other_languages(origin: Origin, settings: ReadSettings) -> None:
    measures = origin.measures
    sides = [("source", measures.source, settings.source_lang), ("target", measures.target, settings.target_lang)]
    is_translated = measures.source.folded_hash != measures.target.folded_hash
    for side, measured, label in sides:
        if not (stated := identifiable_code(label)):
            continue
        for rows in origin.kept_by_part():
            sentences = rows[is_translated[rows] & (measured.width[rows] >= MIN_IDENTIFIABLE_WIDTH)]
            if len(sentences) < MIN_IDENTIFIED_ROWS:
                continue
            texts = origin.pairs.take(spread(sentences, MAX_IDENTIFIED_ROWS))[side]
            foreign = [language for text in texts if (language := _foreign_language(text, stated))]
            if len(foreign) >= MIN_FOREIGN_SHARE * len(texts):
                [(likeliest, _)] = Counter(foreign).most_common(1)
                raise refusal_by(
                    "wrong_language",
                    f"In {origin.place(rows[0], rows[-1])}, the {side} reads as {likeliest}, not as {label}. Check "
                    f"--{side}_lang and --{side}_column (in fit: --data.{side}_lang ...).",
                )


def _foreign_language(text: str, stated: str) -> str | None:
    """Returns the text's language if that is far likelier than the stated one, which a close relative seldom is."""
    probabilities = language_probabilities(text)
    likeliest = max(probabilities, key=probabilities.__getitem__)
    if likeliest != NO_LANGUAGE and probabilities[likeliest] > FOREIGN_ODDS * probabilities[stated]:
        return likeliest
    return None


def _drop_slipped_rows(origin: Origin) -> None:
    for rows in origin.kept_by_part():
        slips = find_slips(*(side.width[rows] for side in origin.measures.sides))
        if not slips:
            continue
        slipped, doubtful = np.zeros((2, len(rows)), dtype=bool)
        for slip in slips:
            slipped[slip.first : slip.last + 1] = True
            doubtful[max(0, slip.first - SLIP_MARGIN_ROWS) : slip.last + 1 + SLIP_MARGIN_ROWS] = True
        clearest = slips[0]
        distance = "1 line" if abs(clearest.offset) == 1 else f"{abs(clearest.offset)} lines"
        finding = (
            f"The sides are out of step, roughly in {origin.place(rows[clearest.first], rows[clearest.last])}: each "
            f"source fits the target {distance} {'below' if clearest.offset > 0 else 'above'} it better than its own. "
            "Look there for a line that was added, lost or split."
        )
        if slipped.sum() > max(min(FEW_SLIPPED_ROWS, len(rows) / 2), MAX_DROPPED_SHARE * len(rows)):
            raise refusal_by("slipped", finding)
        origin.drop("slipped", rows[doubtful])
        origin.warnings.append(f"{finding} Pairs of this file that were dropped for it: {doubtful.sum():,}.")
