"""The guards that look at a corpus's languages: swapped sides, a side in another language, and mixed Chinese."""

from collections import Counter
from functools import cache, partial

import numpy as np
import opencc
import pyarrow as pa

from transloom.common.errors import setting
from transloom.text.identifier import NO_LANGUAGE, identifiable_code, language_probabilities
from transloom.text.languages import language_code, language_of_country, parse_language

from .origin import Origin
from .settings import ReadSettings, refusal_by
from .tables import Columns, derive_columns

# Swapped sides.
AS_STATED, UNCLEAR, SWAPPED = 1, 0, -1  # the direction of one pair
CLEAR_ODDS = 5  # a text is clearly in one language, and not in the other, if that is so many times likelier
DIRECTION_SAMPLE_ROWS = 400  # shared among the parts by their sizes
MIN_DIRECTION_SAMPLE_ROWS = 20  # from each part
MIN_SWAPPED_ROWS = 3  # in a part's sample, unless they are most of it

# A side in another language.
MIN_IDENTIFIABLE_WIDTH = 25  # a shorter text does not show its language
MIN_IDENTIFIED_ROWS, MAX_IDENTIFIED_ROWS = 10, 40  # from each part
FOREIGN_ODDS = 20  # a text is foreign if another language is so many times likelier than the stated one
MIN_FOREIGN_SHARE = 0.8

# Mixed Chinese.
SIMPLIFIED, TRADITIONAL = "Hans", "Hant"
SCRIPT_SAMPLE_ROWS = 2000
# Below this share, the other script is that of a few names and quotations, or of characters that both scripts use.
MIN_OTHER_SCRIPT_SHARE = 0.02


def _languages_by_side(settings: ReadSettings) -> dict[str, str]:
    return {"source": settings.source_lang, "target": settings.target_lang}


def evenly_spaced(rows: np.ndarray, count: int) -> np.ndarray:
    """Returns at most `count` of the rows, from the first to the last."""
    indices = np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)
    return rows[np.unique(indices)]


def turn_swapped_pairs(origin: Origin, settings: ReadSettings) -> None:
    """Turns round the pairs whose source reads as the target language, and whose target as the source language."""
    source_lang = identifiable_code(settings.source_lang)
    target_lang = identifiable_code(settings.target_lang)
    if not (source_lang and target_lang):
        return
    swapped_by_part = []
    for rows in origin.kept_by_part():
        swapped = _swapped_rows(origin, rows, source_lang, target_lang)
        if not len(swapped):
            continue
        place = origin.place(swapped[0], swapped[-1])
        if settings.source_column or settings.target_column:  # the user's own choice is never overruled
            raise refusal_by(
                "swapped",
                f"The sides look swapped in {place}: the source reads as {target_lang} and the target as "
                f"{source_lang}. Check {setting('data.source_column')} and {setting('data.target_column')}.",
            )
        origin.warnings.append(f"Turned round {len(swapped):,} swapped pairs in {place}.")
        swapped_by_part.append(swapped)
    if swapped_by_part:
        origin.turn_round(np.concatenate(swapped_by_part), settings)


def _swapped_rows(origin: Origin, rows: np.ndarray, source_lang: str, target_lang: str) -> np.ndarray:
    """Returns the swapped rows of one part. Identifying languages is slow, so a sample decides wherever it can."""
    identify = partial(_directions, source_lang=source_lang, target_lang=target_lang)
    sample_size = max(MIN_DIRECTION_SAMPLE_ROWS, DIRECTION_SAMPLE_ROWS * len(rows) // len(origin.pairs))
    sample = evenly_spaced(rows, sample_size)
    counts: Counter[int] = Counter(identify(origin.pairs.take(sample))["direction"])
    if counts[SWAPPED] < MIN_SWAPPED_ROWS and counts[SWAPPED] <= len(sample) / 2:
        return rows[:0]
    if counts[AS_STATED] == 0:
        return rows
    key = f"{source_lang} {target_lang}"
    table = derive_columns(origin.pairs, rows, identify, {"direction": pa.int8()}, key, "Identifying")
    return rows[_is_swapped(table.column("direction"))]


def _directions(batch: Columns, source_lang: str, target_lang: str) -> Columns:
    """Returns the column "direction", which is AS_STATED, SWAPPED or UNCLEAR for each pair."""
    directions = []
    for source, target in zip(batch["source"], batch["target"], strict=True):
        in_source, in_target = language_probabilities(source), language_probabilities(target)
        if _is_clearly(in_source, source_lang, target_lang) and _is_clearly(in_target, target_lang, source_lang):
            directions.append(AS_STATED)
        elif _is_clearly(in_source, target_lang, source_lang) and _is_clearly(in_target, source_lang, target_lang):
            directions.append(SWAPPED)
        else:
            directions.append(UNCLEAR)
    return {"direction": directions}


def _is_clearly(probabilities: dict[str, float], language: str, rather_than: str) -> bool:
    return probabilities[language] > CLEAR_ODDS * probabilities[rather_than]


def _is_swapped(directions: np.ndarray) -> np.ndarray:
    """Returns whether each pair is swapped. An unclear one is if the nearest clear pairs above and below it are."""
    rows = np.arange(len(directions))
    clear_rows = np.flatnonzero(directions != UNCLEAR)
    # A clear pair is its own nearest. At either end of the file, the nearest on the other side stands in.
    above = clear_rows.take(np.searchsorted(clear_rows, rows, side="right") - 1, mode="clip")
    below = clear_rows.take(np.searchsorted(clear_rows, rows, side="left"), mode="clip")
    return (directions[above] == SWAPPED) & (directions[below] == SWAPPED)


def refuse_country_codes(settings: ReadSettings) -> None:
    """Refuses `cn` for Chinese, unless the other label shows that the two name no languages at all."""
    if "wrong_language" in settings.disable_rules:
        return
    labels = _languages_by_side(settings)
    if not all(language_code(label) or language_of_country(label) for label in labels.values()):
        return
    for side, label in labels.items():
        if language := language_of_country(label):
            raise refusal_by(
                "wrong_language",
                f"{label!r} is the code of a country, and of no language. Did you mean {language}? If your files say "
                f"{label}, give {setting(f'data.{side}_lang', language)} {setting(f'data.{side}_column', label)}.",
            )


def refuse_other_languages(origin: Origin, settings: ReadSettings) -> None:
    """Refuses a part in which most of a side reads as another language than the stated one."""
    measures = origin.measures
    is_translated = measures.source.folded_hash != measures.target.folded_hash
    for side, label in _languages_by_side(settings).items():
        stated_language = identifiable_code(label)
        if not stated_language:
            continue
        is_identifiable = is_translated & (getattr(measures, side).width >= MIN_IDENTIFIABLE_WIDTH)
        for rows in origin.kept_by_part():
            identifiable_rows = rows[is_identifiable[rows]]
            if len(identifiable_rows) < MIN_IDENTIFIED_ROWS:
                continue
            texts = origin.pairs.take(evenly_spaced(identifiable_rows, MAX_IDENTIFIED_ROWS))[side]
            if language := foreign_language(texts, stated_language):
                raise refusal_by(
                    "wrong_language",
                    f"In {origin.place(rows[0], rows[-1])}, the {side} reads as {language}, not as {label}. Check "
                    f"{setting(f'data.{side}_lang')} and {setting(f'data.{side}_column')}.",
                )


def foreign_language(texts: list[str], stated_language: str) -> str | None:
    """Returns the texts' commonest language if most of them are foreign, which those in a close relative seldom are."""
    foreign_counts: Counter[str] = Counter()
    for text in texts:
        probabilities = language_probabilities(text)
        likeliest = max(probabilities, key=lambda language: probabilities[language])
        if likeliest != NO_LANGUAGE and probabilities[likeliest] > FOREIGN_ODDS * probabilities[stated_language]:
            foreign_counts[likeliest] += 1
    if foreign_counts.total() < MIN_FOREIGN_SHARE * len(texts):
        return None
    [(commonest, _)] = foreign_counts.most_common(1)
    return commonest


def unify_chinese_script(origins: list[Origin], settings: ReadSettings) -> None:
    """Converts Chinese to the script that the language names, or else to the commoner one in the first of `origins`."""
    for side, label in _languages_by_side(settings).items():
        language = parse_language(label)
        if not language or language.code != "zh" or language.usual_script not in (SIMPLIFIED, TRADITIONAL):
            continue
        shares_by_origin = [_script_shares(origin, side) for origin in origins]
        if language.script or language.region:
            wants_simplified = language.usual_script == SIMPLIFIED
        else:
            wants_simplified = shares_by_origin[0][SIMPLIFIED] >= shares_by_origin[0][TRADITIONAL]
        unwanted_script = TRADITIONAL if wants_simplified else SIMPLIFIED
        conversion = _to_simplified if wants_simplified else _to_traditional
        for origin, shares in zip(origins, shares_by_origin, strict=True):
            if shares[unwanted_script] >= MIN_OTHER_SCRIPT_SHARE:
                origin.convert("mixed_script", side, conversion, settings)


def _script_shares(origin: Origin, side: str) -> dict[str, float]:
    """Returns the share of sentences in each script. Many short ones are the same in both, and count for neither."""
    texts = origin.pairs.take(evenly_spaced(np.arange(len(origin.pairs)), SCRIPT_SAMPLE_ROWS))[side]
    return {
        SIMPLIFIED: float(np.mean([_to_traditional(text) != text for text in texts])),
        TRADITIONAL: float(np.mean([_to_simplified(text) != text for text in texts])),
    }


def _to_simplified(text: str) -> str:
    return _opencc("t2s").convert(text)


def _to_traditional(text: str) -> str:
    """Returns the text in traditional script. One that already is stays as it is, though OpenCC might respell it."""
    converted = _opencc("s2t").convert(text)
    has_traditional = _to_simplified(text) != text
    has_simplified = _count_big5_characters(converted) > _count_big5_characters(text)
    if has_traditional and not has_simplified:
        return text
    return converted


def _count_big5_characters(text: str) -> int:
    """Returns how many of the characters are in Big5, which is an encoding of the traditional script alone."""
    return len(text.encode("big5", "ignore").decode("big5"))


@cache
def _opencc(conversion: str) -> opencc.OpenCC:
    return opencc.OpenCC(conversion)
