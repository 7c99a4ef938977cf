"""The registry of document formats. To add a format, write its class in `documents/`, and give it a line here.

The registry lies outside that package, and imports a class only when it is asked for, so that translating plain lines
loads no parser and works without `documents/`.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Format(NamedTuple):
    """One kind of document, and the commands that take it."""

    class_name: str  # a `Document`, as "module:Class" within `documents/`
    suffixes: list[str]
    commands: list[str]
    is_localisation: bool = False  # whether such a file keeps people's translations beside their sources


FORMATS = {
    "text": Format("text:TextDocument", [], ["translate", "serve"]),
    "html": Format("html:HtmlDocument", [".html", ".htm", ".xhtml"], ["serve"]),
    "po": Format("po:PoDocument", [".po", ".pot"], ["translate"], is_localisation=True),
    "xliff": Format("xliff:XliffDocument", [".xlf", ".xliff", ".sdlxliff"], ["translate"], is_localisation=True),
}

# Structured files that have no class. Read as lines of text, they would have their markup translated.
_UNHANDLED_SUFFIXES = {
    ".xml", ".svg", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".tex", ".rtf", ".ipynb", ".json", ".jsonl", ".ndjson",
    ".yaml", ".yml", ".toml", ".ini", ".csv", ".tsv", ".tab", ".parquet", ".arrow", ".srt", ".vtt", ".ass", ".ssa",
    ".sbv", ".ttml", ".tmx", ".tbx", ".mqxliff", ".mo", ".ts", ".properties", ".strings", ".xcstrings", ".resx", ".arb",
    ".ftl", ".pdf", ".epub", ".doc", ".docx", ".xls", ".xlsx", ".xlsm", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".zip",
    ".jsonc", ".json5", ".plist", ".sub", ".php", ".js", ".jsx", ".tsx", ".vue", ".css", ".py",
}  # fmt: skip


def formats_for(command: str) -> list[str]:
    """Returns the names of the formats that `translate` or `serve` takes."""
    return [name for name, entry in FORMATS.items() if command in entry.commands]


def format_of(suffix: str) -> str | None:
    """Returns the format of a file with this lower-case suffix: "text" if it is unknown, None if it is unhandled."""
    for name, entry in FORMATS.items():
        if suffix in entry.suffixes:
            return name
    return None if suffix in _UNHANDLED_SUFFIXES else "text"


def is_localisation(format_name: str | None) -> bool:
    """Returns whether files of this format hold translations, which an output must not replace unchecked."""
    return format_name is not None and FORMATS[format_name].is_localisation


def document_class(format_name: str) -> Any:
    """Imports and returns the class that reads and writes this format."""
    return resolve_name(f"transloom.documents.{FORMATS[format_name].class_name}")
