"""Every reader's pairs go this one way into an Arrow dataset on disk."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any

import datasets
import opencc

from transloom.common.errors import InputError
from transloom.common.files import MAX_SEGMENT_CHARACTERS
from transloom.common.progress import progress
from transloom.text.languages import language_code
from transloom.text.writing_systems import has_half_character, trim

from .cache import cache_folder, cache_key
from .formats import Part
from .readers.pair import OtherLanguagesError, Pair
from .settings import ReadSettings
from .stored_table import StoredTable

_TYPES = {
    "source": "string",
    "target": "string",
    "part": "int32",
    "line": "int64",
    "skipped": "string",
    "ragged": "bool",
}
_OPENCC_CONVERSIONS = {"simplified": "t2s", "traditional": "s2t"}


def read_parts(parts: list[Part], settings: ReadSettings) -> StoredTable:
    """The columns of `Pair`, and `part`, an index into `parts`."""
    key = cache_key([part.fingerprint() for part in parts], [getattr(settings, f.name) for f in fields(ReadSettings)])
    try:
        dataset = datasets.Dataset.from_generator(
            lambda: _rows(parts, settings),
            features=datasets.Features({name: datasets.Value(kind) for name, kind in _TYPES.items()}),
            cache_dir=str(cache_folder()),
            fingerprint=key,
        )
    except datasets.exceptions.DatasetGenerationError as error:
        raise (error.__cause__ or error) from None
    return StoredTable((file["filename"] for file in dataset.cache_files), key)


def _rows(parts: list[Part], settings: ReadSettings) -> Iterator[dict[str, Any]]:
    tidy_source, tidy_target = (_tidier(lang, settings) for lang in (settings.source_lang, settings.target_lang))
    reasons: Counter[str] = Counter()  # for skipping a pair, or ""
    other_languages = None
    with progress("Reading") as bar:
        for index, part in enumerate(parts):
            try:
                for pair in part.read():
                    _check_segments(pair, part)
                    source, target = tidy_source(pair.source), tidy_target(pair.target)
                    if source or target:
                        reasons[pair.skipped] += 1
                        bar.update()
                        yield pair._asdict() | {"source": source, "target": target, "part": index}
            except OtherLanguagesError as error:
                other_languages = error
    if not reasons[""]:
        skipped = "".join(f" Skipped as {reason}: {count:,}." for reason, count in reasons.items())
        names = ", ".join(part.name for part in parts)
        raise other_languages or InputError(f"Found no translated pairs in {names}.{skipped}")


def _check_segments(pair: Pair, part: Part) -> None:
    for text in (pair.source, pair.target):
        if len(text) > MAX_SEGMENT_CHARACTERS:
            raise InputError(
                f"{part.name}, line {pair.line}: a text is longer than the limit of {MAX_SEGMENT_CHARACTERS:,} "
                "characters. Split it into sentences."
            )
        if has_half_character(text):
            raise InputError(f"{part.name}, line {pair.line}: a \\u escape holds half a character (a lone surrogate).")


def _tidier(language: str, settings: ReadSettings) -> Callable[[str], str]:
    if not settings.chinese_script or language_code(language) != "zh":
        return trim
    converter = opencc.OpenCC(_OPENCC_CONVERSIONS[settings.chinese_script])
    return lambda text: converter.convert(trim(text))
