"""The registry of document formats. To add a format, write its class in `documents/`, and give it a line here.

The registry lies outside that package, and imports a class only when it is asked for, so that translating plain lines
loads no parser and works without `documents/`.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Format(NamedTuple):
    """One kind of document."""

    class_name: str  # a `Document`, as "module:Class" within `documents/`
    suffixes: list[str]
    is_localisation: bool = False  # whether such a file keeps people's translations beside their sources
    is_keyed: bool = False  # whether an output that exists is kept, and gets only its missing keys


FORMATS = {
    "text": Format("text:TextDocument", [".txt"]),
    "markdown": Format("markdown:MarkdownDocument", [".md", ".markdown"]),
    "html": Format("html:HtmlDocument", [".html", ".htm", ".xhtml"]),
    "docx": Format("word:WordDocument", [".docx"]),
    "srt": Format("subtitles:SubtitleDocument", [".srt"]),
    "vtt": Format("subtitles:SubtitleDocument", [".vtt"]),
    "json": Format("json_texts:JsonDocument", [".json", ".arb"], is_keyed=True),
    "properties": Format("key_values:PropertiesDocument", [".properties"], is_keyed=True),
    "lang": Format("key_values:LangDocument", [".lang"], is_keyed=True),
    "csv": Format("table:CsvDocument", [".csv"]),
    "tsv": Format("table:TsvDocument", [".tsv", ".tab"]),
    "po": Format("po:PoDocument", [".po", ".pot"], is_localisation=True),
    "xliff": Format("xliff:XliffDocument", [".xlf", ".xliff", ".sdlxliff"], is_localisation=True),
}

# Structured files that have no class. Read as lines of text, they would have their markup translated.
UNHANDLED_SUFFIXES = {
    ".xml", ".svg", ".mdx", ".rst", ".adoc", ".tex", ".rtf", ".ipynb", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml",
    ".ini", ".parquet", ".arrow", ".ass", ".ssa", ".sbv", ".ttml", ".tmx", ".tbx", ".mqxliff", ".mo", ".ts", ".strings",
    ".xcstrings", ".resx", ".ftl", ".pdf", ".epub", ".doc", ".docm", ".xls", ".xlsx", ".xlsm", ".ppt", ".pptx", ".odt",
    ".ods", ".odp", ".zip", ".jsonc", ".json5", ".plist", ".sub", ".php", ".js", ".jsx", ".tsx", ".vue", ".css", ".py",
}  # fmt: skip


def format_of(suffix: str) -> str | None:
    """Returns the format of a file with this lower-case suffix, or None if no format has it."""
    return next((name for name, entry in FORMATS.items() if suffix in entry.suffixes), None)


def is_localisation(format_name: str | None) -> bool:
    """Returns whether files of this format hold translations, which an output must not replace unchecked."""
    return format_name is not None and FORMATS[format_name].is_localisation


def document_class(format_name: str) -> Any:
    """Imports and returns the class that reads and writes this format."""
    return resolve_name(f"transloom.documents.{FORMATS[format_name].class_name}")
