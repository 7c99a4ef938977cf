"""A glossary from a dict, or from a file in any corpus format."""

import logging
import os
from collections.abc import Mapping

import regex

from transloom.data.settings import ReadSettings
from transloom.text.errors import InputError
from transloom.text.glossary import Glossary

log = logging.getLogger(__name__)

GlossarySource = str | os.PathLike[str] | Mapping[str, str]


def load_glossary(glossary: GlossarySource | None, settings: ReadSettings) -> Glossary:
    if glossary is None or isinstance(glossary, Mapping):
        return Glossary((glossary or {}).items())
    from transloom.data.corpus import read_pairs  # only now, because `datasets` takes a second to load

    try:
        entries = read_pairs(os.fspath(glossary), settings)
    except InputError as error:
        raise InputError(_with_glossary_advice(str(error), settings)) from error
    if entries:
        log.info("Terms in the glossary: %d. The first is %r, as %r.", len(entries), *entries[0])
    return Glossary(entries)


def _with_glossary_advice(message: str, settings: ReadSettings) -> str:
    """The readers name the flags for a corpus."""
    columns = f"Head its columns {settings.source_lang} and {settings.target_lang}."
    message = regex.sub(r"Choose with --.*", lambda _: columns, message)
    return message.replace("--encoding (--data.encoding in fit)", "--encoding").replace("--enc", "--glossary_enc")
