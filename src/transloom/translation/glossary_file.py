"""Loading a glossary from a dict, or from a file in any corpus format."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

from transloom.common.errors import InputError, setting, spelling_settings
from transloom.common.files import File, decode
from transloom.corpus.readers.columns import ColumnChoiceError
from transloom.corpus.readers.pair import NoPairsError
from transloom.corpus.settings import GuardError, ReadSettings, Rule
from transloom.text.languages import Direction, list_directions

from .glossary import Glossary

log = logging.getLogger(__name__)

GlossarySource = str | os.PathLike[str] | Mapping[str, str]


def load_glossary(glossary: GlossarySource | None, settings: ReadSettings) -> Glossary:
    """Returns the glossary that a dict or a file holds, or an empty one for None. `settings` say how to read a file."""
    if glossary is None:
        return Glossary([])
    if isinstance(glossary, Mapping):
        return Glossary(glossary.items())
    entries = _read_entries(os.fspath(glossary), settings)
    terms = [(source, target) for source, target in entries if source and target]
    if terms:
        log.info("Terms in the glossary: %d. The first is %r, as %r.", len(terms), *terms[0])
    return Glossary(entries)


def load_glossaries(path: str | None, directions: list[Direction], encoding: str) -> dict[Direction, Glossary]:
    """Returns a file's glossary for each direction. Of several, one whose languages it lacks gets an empty one."""
    settings = {
        direction: ReadSettings(source_lang=direction.source, target_lang=direction.target, encoding=encoding)
        for direction in directions
    }
    if path is None or len(directions) == 1:
        return {direction: load_glossary(path, settings[direction]) for direction in directions}
    entries = {}
    for direction in directions:
        with suppress(NoPairsError):
            entries[direction] = tuple(_read_entries(path, settings[direction]))
    # A file without a header gives the same terms for any direction.
    if not entries or len(set(entries.values())) < len(entries):
        raise InputError(f"Head the columns of {path} with their languages, for any of: {list_directions(directions)}.")
    log.info("The glossary has terms for %s.", list_directions(entries))
    return {direction: Glossary(entries.get(direction, [])) for direction in directions}


def _read_entries(path: str, settings: ReadSettings) -> list[tuple[str, str]]:
    """Returns a file's source terms and target terms.

    The file is read as a corpus is. But a user cannot choose a glossary's columns or turn off its guards, so errors
    lose their advice to do that.
    """
    from transloom.corpus.corpus import read_pairs  # only now, because `datasets` takes a second to load

    try:
        with _naming_the_glossary_encoding():
            settings = replace(settings, disable_rules=_rules_to_disable(path), is_glossary=True)
            return _flat_json_entries(File(Path(path).expanduser()), settings) or read_pairs(path, settings)
    except ColumnChoiceError as error:
        error_class = NoPairsError if isinstance(error, NoPairsError) else InputError
        raise error_class(
            f"{error.finding} Head its columns {settings.source_lang} and {settings.target_lang}."
        ) from error
    except GuardError as error:
        raise InputError(error.finding) from error


def _flat_json_entries(file: File, settings: ReadSettings) -> list[tuple[str, str]]:
    """Returns the entries of a file such as `{"dog": "Hund"}`, and none for any other. That is no shape of a corpus."""
    if file.suffix != ".json" or not file.path.is_file():
        return []
    text = "".join(decode(file.chunks(), str(file), settings.encoding))
    try:
        terms = json.loads(text)
    except (ValueError, RecursionError):  # the corpus's reader takes more than one value, or names the fault
        return []
    if not isinstance(terms, dict) or not all(isinstance(target, str) for target in terms.values()):
        return []
    is_one_record = {settings.source_lang, settings.target_lang} <= set(terms)
    return [] if is_one_record else list(terms.items())


def _rules_to_disable(path: str) -> list[Rule]:
    """Returns the corpus guards that do not suit a glossary."""
    # Terms are too short to show their language or a misaligned line, and must be written just as the user has them.
    rules: list[Rule] = ["wrong_language", "slipped", "mixed_script"]
    if ".csv" not in path.lower():
        rules.append("ragged")  # between tabs, a further cell is a note on the term
    return rules


@contextmanager
def _naming_the_glossary_encoding() -> Iterator[None]:
    """Within this context, a message that would name the corpus's encoding setting names the glossary's instead."""
    outer_context = copy_context()  # it keeps the spelling that is in force now, such as the command line's

    def spell(name: str, value: object) -> str:
        if name == "data.encoding":
            name = "glossary_encoding"
        return outer_context.run(setting, name, value)

    with spelling_settings(spell):
        yield
