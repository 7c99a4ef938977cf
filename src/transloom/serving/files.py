"""Answering /translate_file: an uploaded document is translated, and then kept for a short while for its download."""

import asyncio
import re
import secrets
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException

from transloom.common.errors import InputError, spelling_settings
from transloom.common.files import File
from transloom.documents.document import Document, DocumentSettings, open_document, texts_of, translate_in_windows
from transloom.documents.passage import TranslatedPassage
from transloom.translation.document_formats import FORMATS, format_of

from .parameters import MAX_CHARACTERS, Parameters
from .service import ServedDirection, TranslationService

MAX_FILE_CHARACTERS = 500_000  # of text to translate
MAX_FILES_AT_ONCE = 4
WINDOW_PASSAGES = 32  # after each so many, other requests get their turn at the model
DETECTED_PASSAGES = 100
KEPT_SECONDS = 600
MAX_KEPT_BYTES = 500_000_000

SUFFIXES = [suffix for entry in FORMATS.values() for suffix in entry.suffixes]


class Download(NamedTuple):
    name: str
    content: bytes


class FileService:
    """Translates files, and holds the results in memory, each under a token that nobody could guess."""

    def __init__(self, service: TranslationService) -> None:
        self._service = service
        self._downloads: dict[str, Download] = {}
        self._in_progress = 0

    async def translate(self, parameters: Parameters) -> str:
        """Translates the file of a request, and returns the path from which it can be fetched."""
        kept_bytes = sum(len(download.content) for download in self._downloads.values())
        if self._in_progress >= MAX_FILES_AT_ONCE or kept_bytes > MAX_KEPT_BYTES:
            raise HTTPException(429, "Slowdown: too many files are being translated, or wait to be fetched")
        name, content = parameters.file()
        stem, suffix = Path(name).stem, Path(name).suffix.lower()
        if not (format_name := format_of(suffix)):
            raise InputError(f"the file format {suffix[:20] or name[:20]} is not supported, only {', '.join(SUFFIXES)}")

        self._in_progress += 1
        try:
            with TemporaryDirectory() as folder:
                file = File(Path(folder, f"upload{suffix}"))
                file.path.write_bytes(content)
                try:
                    content = await self._translated(file, format_name, parameters) or content
                except InputError as error:
                    raise InputError(str(error).replace(str(file), name[:100])) from None
        finally:
            self._in_progress -= 1

        token = secrets.token_urlsafe(32)
        safe_name = re.sub(r"[^\w-]+", "_", f"{stem[:100]}_{parameters.string('target')[:20]}") + suffix
        self._downloads[token] = Download(safe_name, content)
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self._downloads.pop, token)
        return f"download_file/{token}/{quote(safe_name)}"

    def download(self, token: str) -> Download:
        if token not in self._downloads:
            raise HTTPException(404, f"There is no such file. One is kept for {KEPT_SECONDS // 60} minutes")
        return self._downloads[token]

    async def _translated(self, file: File, format_name: str, parameters: Parameters) -> bytes | None:
        """Returns a file's translation, or None if it is in the target language already."""

        async def read_for(direction: ServedDirection) -> Document:
            column = parameters.string("column") if parameters.values.get("column") else None
            settings = replace(
                direction.settings, column=column, encoding=parameters.string("encoding", default="utf-8")
            )
            return await asyncio.to_thread(_read, file, format_name, settings)

        asked_source = parameters.string("source")
        candidates = self._service.candidates([], asked_source, parameters.string("target"))
        if not candidates:
            return None
        direction, document = candidates[0], await read_for(candidates[0])
        if asked_source == "auto":
            sample = " ".join(texts_of(document.passages[:DETECTED_PASSAGES]))[:MAX_CHARACTERS]
            detected = self._service.direction_for(self._service.detect(sample, candidates), candidates)
            if not detected:
                return None
            if detected is not direction:
                direction, document = detected, await read_for(detected)

        windows = translate_in_windows(document, direction.translator, WINDOW_PASSAGES)
        results: list[TranslatedPassage] = []
        while window := await self._service.batcher.run_alone(lambda: next(windows, None)):
            results += window
        return await asyncio.to_thread(document.write, results)


def _read(file: File, format_name: str, settings: DocumentSettings) -> Document:
    with spelling_settings(lambda name, _: f"the parameter {name.rpartition('.')[2]}"):
        document = open_document(format_name, file, settings)
    characters = sum(map(len, texts_of(document.passages)))
    if characters > MAX_FILE_CHARACTERS:
        raise InputError(f"request ({characters} characters) exceeds text limit ({MAX_FILE_CHARACTERS})")
    return document
