"""Reading a request's parameters from JSON, a form or the query, and checking them against the limits."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from transloom.text.writing_systems import has_half_character

MAX_BODY_BYTES = 256_000
MAX_FILE_BYTES = 10_000_000  # of a body that has a file in it
MAX_CHARACTERS = 10_000
MAX_TEXTS = 200
MAX_ALTERNATIVES = 10
MAX_BODY_SECONDS = 30


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass
class Parameters:
    """A request's parameters as the client sent them. Each method checks what it returns, and answers 400 if wrong."""

    values: dict[str, Any]

    def string(self, name: str, default: str = "") -> str:
        """Returns a parameter that must be text. Without a default, it is required."""
        value = self.values.get(name) or default
        if not value:
            raise _invalid(f"missing {name} parameter")
        if not _is_text(value):
            raise _invalid(f"{name} parameter is not text")
        return value

    def has_list_of_texts(self) -> bool:
        """Returns whether `q` is a list, in which case each value of the answer is a list too."""
        return isinstance(self.values.get("q"), list)

    def texts(self) -> list[str]:
        """Returns the texts in `q`, which is one text or a list of them."""
        texts = self.values.get("q")
        if not isinstance(texts, list) or not texts:
            texts = [self.string("q")]
        if not all(_is_text(text) for text in texts):
            raise _invalid("q parameter is not a list of texts")
        if len(texts) > MAX_TEXTS:
            raise _invalid(f"request ({len(texts)} texts) exceeds text limit ({MAX_TEXTS})")
        characters = sum(len(text) for text in texts)
        if characters > MAX_CHARACTERS:
            raise _invalid(f"request ({characters} characters) exceeds text limit ({MAX_CHARACTERS})")
        return texts

    def file(self) -> Upload:
        if not isinstance(upload := self.values.get("file"), Upload):
            raise _invalid("missing file parameter")
        return upload

    def alternatives(self) -> int:
        """Returns how many translations the client wants beside the best one."""
        try:
            count = int(self.values.get("alternatives") or 0)
        except (ValueError, TypeError, OverflowError):
            raise _invalid("alternatives parameter is not a number") from None
        if count > MAX_ALTERNATIVES:
            raise _invalid(f"alternatives parameter must be <= {MAX_ALTERNATIVES}")
        return max(0, count)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not has_half_character(value)


def _invalid(cause: str) -> HTTPException:
    return HTTPException(400, f"Invalid request: {cause}")


async def read_parameters(request: Request, api_key: str | None, takes_file: bool = False) -> Parameters:
    """Returns the parameters of the query and the body, which outranks it. A request without the key is refused."""
    limited = _with_limited_body(request, MAX_FILE_BYTES if takes_file else MAX_BODY_BYTES)
    try:
        body_values = await asyncio.wait_for(_read_body(limited, takes_file), MAX_BODY_SECONDS)
    except TimeoutError:  # a client that stalls would hold its connection, and keep a stopping server alive
        raise HTTPException(408, f"The request did not arrive within {MAX_BODY_SECONDS} seconds") from None
    values = _parse_form(request.scope["query_string"]) | body_values
    if api_key:
        given_key = values.get("api_key")
        if not given_key:
            raise _invalid("missing api_key parameter")
        if not secrets.compare_digest(ascii(given_key), ascii(api_key)):  # it compares only ASCII strings
            raise HTTPException(403, "Invalid API key")
    return Parameters(values)


async def _read_body(request: Request, takes_file: bool) -> dict[str, Any]:
    content_type = request.headers.get("content-type", "").lower()
    if "json" in content_type:
        return _parse_json(await request.body())
    if "multipart" in content_type:
        await request.body()  # the form's parser alone may stop before the last bytes
        async with request.form(max_files=1 if takes_file else 0) as form:
            values = _fields_by_name(form.multi_items())
            if isinstance(file := values.get("file"), UploadFile):
                values["file"] = Upload(file.filename or "", await file.read())
        return values
    return _parse_form(await request.body())


def _parse_json(body: bytes) -> dict[str, Any]:
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise _invalid("the body is not a JSON object")
    return values


def _parse_form(encoded: bytes) -> dict[str, Any]:
    """Returns the fields of a form or a query. Starlette would read raw UTF-8, as `curl -d` sends it, as Latin-1."""
    try:
        return _fields_by_name(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise _invalid("the parameters are not valid UTF-8") from None


def _fields_by_name(fields: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Returns the last value of each field. A form gives a list of texts by repeating `q`, so all of those are kept."""
    values = dict(fields)
    texts = [value for name, value in fields if name == "q"]
    if len(texts) > 1:
        values["q"] = texts
    return values


def _with_limited_body(request: Request, limit: int) -> Request:
    """Returns the same request, but one that is refused as soon as its body passes the limit.

    Starlette's middleware for this answers 413 in plain text, where our clients expect a 400 with its cause in JSON.
    """
    _check_body_size(int(request.headers.get("content-length", 0)), limit)
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        _check_body_size(received_bytes, limit)  # a chunked body states no length
        return message

    return Request(request.scope, receive)


def _check_body_size(size: int, limit: int) -> None:
    if size > limit:
        raise _invalid(f"the body exceeds the limit of {limit} bytes")
