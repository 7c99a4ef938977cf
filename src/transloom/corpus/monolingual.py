"""Reading text in one language. Each line is read as a pair with itself, so that it is cleaned as pairs are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from transloom.common.errors import InputError, setting
from transloom.common.files import File
from transloom.text.identifier import identifiable_code
from transloom.text.languages import Direction

from .corpus import apply_rules
from .damage import decode_entities
from .language_guards import (
    MAX_IDENTIFIED_ROWS,
    MIN_IDENTIFIABLE_WIDTH,
    MIN_IDENTIFIED_ROWS,
    evenly_spaced,
    foreign_language,
    unify_chinese_script,
)
from .origin import Origin
from .parts import SUFFIXES, Part
from .readers.pair import NoPairsError, Pair
from .settings import CorpusSettings, MixtureSettings, ReadSettings, refusal_by
from .splits import Split


def read_monolingual(names: list[str], direction: Direction, settings: MixtureSettings) -> Split:
    """Returns the clean lines of some files that are in a direction's target language."""
    language = direction.target
    one_language = settings.for_direction(Direction(language, language))
    try:
        origin = Origin.read([_part(name, one_language) for name in names], one_language)
    except NoPairsError:
        raise InputError(f"Found no text in {', '.join(names)}.") from None
    if "wrong_language" not in settings.disable_rules:
        _refuse_other_language(origin, language)
    if "mixed_script" not in settings.disable_rules and not settings.chinese_script:
        unify_chinese_script([origin], one_language)
    if "entities" not in settings.disable_rules:
        for side in ("source", "target"):
            origin.convert("entities", side, decode_entities, one_language)
    lines = Split(origin, origin.kept())
    apply_rules(lines, _rules_of_translation(settings.for_direction(direction)))
    return lines


def monolingual_paths(settings: MixtureSettings) -> list[Path]:
    return [Path(name).expanduser() for names in settings.monolingual_files().values() for name in names]


def _part(name: str, settings: ReadSettings) -> Part:
    file = File(Path(name).expanduser())
    if not file.path.is_file() or file.suffix in {*SUFFIXES, ".zip", ".docx", ".pdf", ".html"} - {".txt"}:
        raise InputError(
            f"{setting('data.monolingual')} takes files of plain text, with one sentence a line, and {name} is "
            f"{'of another kind' if file.path.exists() else 'not there'}."
        )

    first_lines = list(islice(file.lines(settings.encoding), MAX_IDENTIFIED_ROWS))
    if 2 * sum("\t" in line.strip() for line in first_lines) > len(first_lines):
        raise InputError(f"{name} has columns between tabs. {setting('data.monolingual')} takes one sentence a line.")

    def read() -> Iterator[Pair]:
        for number, line in enumerate(file.lines(settings.encoding), start=1):
            yield Pair(line, line, number)

    return Part(str(file), partial(file.fingerprint, "monolingual"), read, (file.path,))


def _rules_of_translation(settings: CorpusSettings) -> CorpusSettings:
    """Returns settings under which every rule holds but the one against a pair that is a copy."""
    return replace(settings, disable_rules=[*settings.disable_rules, "copy"])


def _refuse_other_language(origin: Origin, label: str) -> None:
    stated_language = identifiable_code(label)
    for rows in origin.kept_by_part():
        long_rows = rows[origin.measures.target.width[rows] >= MIN_IDENTIFIABLE_WIDTH]
        if not stated_language or len(long_rows) < MIN_IDENTIFIED_ROWS:
            continue
        texts = origin.pairs.take(evenly_spaced(long_rows, MAX_IDENTIFIED_ROWS))["target"]
        if language := foreign_language(texts, stated_language):
            raise refusal_by("wrong_language", f"{origin.place(rows[0], rows[-1])} read as {language}, not as {label}.")
