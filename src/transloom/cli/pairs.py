"""What the commands that read or write pairs share."""

import logging
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from transloom.common.errors import InputError
from transloom.corpus.parts import SUFFIXES
from transloom.corpus.settings import ReadSettings
from transloom.text.languages import other_direction_warning

from .console import json_line
from .outputs import check_output
from .parser import settings_from

log = logging.getLogger(__name__)


def settings_for_model(arguments: Namespace, config: Any) -> ReadSettings:
    """The languages default to the model's."""
    settings, own = (
        settings_from(arguments, ReadSettings),
        [getattr(config, name, None) for name in ("source_lang", "target_lang")],
    )
    settings = replace(
        settings, source_lang=settings.source_lang or own[0] or "", target_lang=settings.target_lang or own[1] or ""
    )
    if not (settings.source_lang and settings.target_lang):
        raise InputError(f"{arguments.model} does not name its languages. Give --source_lang and --target_lang.")
    if warning := other_direction_warning(own, [settings.source_lang, settings.target_lang]):
        log.warning("%s", warning)
    return settings


def check_pairs_output(name: str | None, inputs: Iterable[Path]) -> None:
    check_output(name, inputs)
    if Path(name or "").suffix.lower() in {*SUFFIXES, ".pot", ".gz", ".zip"} - {".jsonl", ".ndjson", ".json"}:
        raise InputError(f"--output writes plain JSON Lines, so give {name} the ending .jsonl.")


def pair_line(source: str, target: str, settings: ReadSettings, **more: Any) -> str:
    keys = settings.source_lang, settings.target_lang
    keys = keys if keys[0] != keys[1] else ("source", "target")
    return json_line({"translation": {keys[0]: source, keys[1]: target}, **more}) + "\n"
