"""One HTML file that holds its style, its script and its numbers."""

import base64
import gzip
import json
from pathlib import Path
from string import Template
from typing import Any

import yaml

LANGUAGES = ("en", "zh")
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("draw", "tokens", "embeddings", "positions", "block", "attentions", "generation", "main")


def render_page(data: dict[str, Any], lang: str) -> str:
    """A user's text travels only inside the packed numbers, and the script writes it only as text."""
    words = yaml.safe_load(_asset(f"words.{lang}.yaml"))
    packed = gzip.compress(json.dumps({"trace": data, "words": words}, separators=(",", ":")).encode(), 6, mtime=0)
    return Template(_asset("page.html")).substitute(
        lang=lang,
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
        data=base64.b64encode(packed).decode(),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
