"""A request's parameters, from JSON, a form or the query, checked against the limits."""

import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from starlette.types import Message

from transloom.text.writing_systems import has_half_character

MAX_BODY_BYTES = 256_000
MAX_CHARACTERS = 10_000
MAX_TEXTS = 200
MAX_ALTERNATIVES = 10


def invalid(cause: str) -> HTTPException:
    return HTTPException(400, f"Invalid request: {cause}")


async def read_parameters(request: Request, api_key: str | None) -> dict[str, Any]:
    request = _with_limited_body(request)
    content_type = request.headers.get("content-type", "").lower()
    if "json" in content_type:
        try:
            given = json.loads(await request.body())
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise invalid("the body is not a JSON object")
    elif "multipart" in content_type:
        given = _by_name((await request.form(max_files=0)).multi_items())
    else:
        given = _parse_form(await request.body())
    parameters = _parse_form(request.scope["query_string"]) | given
    if api_key and not parameters.get("api_key"):
        raise invalid("missing api_key parameter")
    if api_key and not secrets.compare_digest(ascii(parameters["api_key"]), ascii(api_key)):
        raise HTTPException(403, "Invalid API key")
    return parameters


def _parse_form(encoded: bytes) -> dict[str, Any]:
    """Starlette would read raw UTF-8, as `curl -d` sends it, as Latin-1."""
    try:
        return _by_name(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise invalid("the parameters are not valid UTF-8") from None


def _by_name(fields: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A form gives a batch of texts by repeating `q`."""
    texts = [value for name, value in fields if name == "q"]
    return dict(fields) | ({"q": texts} if len(texts) > 1 else {})


def _with_limited_body(request: Request) -> Request:
    size = 0

    def check(size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise invalid(f"the body exceeds the limit of {MAX_BODY_BYTES} bytes")

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        check(size := size + len(message.get("body", b"")))
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def text_parameter(parameters: dict[str, Any], name: str, default: str = "") -> str:
    value = parameters.get(name) or default
    if not value:
        raise invalid(f"missing {name} parameter")
    if not isinstance(value, str) or has_half_character(value):
        raise invalid(f"{name} parameter is not text")
    return value


def texts_of(parameters: dict[str, Any]) -> list[str]:
    texts = (
        parameters["q"]
        if isinstance(parameters.get("q"), list) and parameters["q"]
        else [text_parameter(parameters, "q")]
    )
    if not all(isinstance(text, str) and not has_half_character(text) for text in texts):
        raise invalid("q parameter is not a list of texts")
    for size, limit, unit in [(len(texts), MAX_TEXTS, "texts"), (sum(map(len, texts)), MAX_CHARACTERS, "characters")]:
        if size > limit:
            raise invalid(f"request ({size} {unit}) exceeds text limit ({limit})")
    return texts


def alternatives_of(parameters: dict[str, Any]) -> int:
    try:
        count = max(0, int(parameters.get("alternatives") or 0))
    except (ValueError, TypeError, OverflowError):
        raise invalid("alternatives parameter is not a number") from None
    if count > MAX_ALTERNATIVES:
        raise invalid(f"alternatives parameter must be <= {MAX_ALTERNATIVES}")
    return count
