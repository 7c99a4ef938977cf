"""A glossary from a dict, or from a file in any corpus format."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace

import regex

from transloom.common.errors import InputError
from transloom.corpus.settings import ReadSettings, Rule

from .glossary import Glossary

log = logging.getLogger(__name__)

GlossarySource = str | os.PathLike[str] | Mapping[str, str]


def load_glossary(glossary: GlossarySource | None, settings: ReadSettings) -> Glossary:
    if glossary is None or isinstance(glossary, Mapping):
        return Glossary((glossary or {}).items())
    from transloom.corpus.corpus import read_pairs  # only now, because `datasets` takes a second to load

    try:
        entries = read_pairs(os.fspath(glossary), replace(settings, disable_rules=_rules_off(glossary)))
    except InputError as error:
        raise InputError(_with_glossary_advice(str(error), settings)) from error
    if terms := [entry for entry in entries if all(entry)]:
        log.info("Terms in the glossary: %d. The first is %r, as %r.", len(terms), *terms[0])
    return Glossary(entries)


def _rules_off(glossary: str | os.PathLike[str]) -> list[Rule]:
    """Terms are too short to show their language or a slip, and are to be written just as the user has them."""
    rules: list[Rule] = ["wrong_language", "slipped", "mixed_script"]
    if ".csv" not in os.fspath(glossary).lower():
        rules.append("ragged")  # between tabs, a further cell is a note on the term
    return rules


def _with_glossary_advice(message: str, settings: ReadSettings) -> str:
    """The readers name the flags for a corpus."""
    columns = f"Head its columns {settings.source_lang} and {settings.target_lang}."
    message = message.partition("\nTo go on as it is")[0]
    message = regex.sub(r"Choose with --.*", lambda _: columns, message)
    return message.replace("--encoding (--data.encoding in fit)", "--encoding").replace("--enc", "--glossary_enc")
