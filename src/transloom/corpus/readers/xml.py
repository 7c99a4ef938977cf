"""Streaming XML, for TMX and XLIFF. Nothing is fetched, and libxml2 bounds the expansion of entities."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

from transloom.common.errors import InputError
from transloom.common.files import File, decode

from ..settings import ReadSettings

Element = Any
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def units(file: File, settings: ReadSettings, *names: str) -> Iterator[Element]:
    """Each element of these names, in any namespace. It is emptied once the next one is asked for."""
    tags = [f"{{*}}{name}" for name in names]
    with _parsing(file, settings, tag=tags, remove_comments=True, remove_pis=True) as (parser, chunks):
        for chunk in chunks:
            parser.feed(chunk)
            for _, element in parser.read_events():
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()


def whole_tree(file: File, settings: ReadSettings) -> Any:
    """With its comments and CDATA sections, to be written again."""
    with _parsing(file, settings, events=(), strip_cdata=False) as (parser, chunks):
        for chunk in chunks:
            parser.feed(chunk)
        return parser.close().getroottree()


@contextmanager
def _parsing(file: File, settings: ReadSettings, **options: Any) -> Iterator[tuple[Any, Iterator[bytes]]]:
    # A file declares its own encoding. Only one that declares it wrongly needs --encoding.
    overridden = settings.encoding != ReadSettings.encoding
    chunks = map(str.encode, decode(file.chunks(), str(file), settings.encoding)) if overridden else file.chunks()
    encoding = "utf-8" if overridden else None
    try:
        yield etree.XMLPullParser(encoding=encoding, resolve_entities="internal", no_network=True, **options), chunks
    except etree.XMLSyntaxError as error:
        about_bytes = any(word in error.msg.lower() for word in ("encoding", "utf-8", "char 0x0"))
        advice = " If it is not in the encoding that it declares, name the right one with --encoding." * about_bytes
        raise InputError(f"Cannot read {file} as XML: {' '.join(error.msg.split())}.{advice}") from error


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]
