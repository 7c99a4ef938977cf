"""The server's routes, which are LibreTranslate's, and the JSON form of its errors."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.requests import ClientDisconnect

from transloom.common.errors import InputError

from .batcher import MAX_WAITING, QueueFullError
from .files import SUFFIXES, FileService
from .languages import english_name
from .origins import guard_origins
from .page import cut_into_sentences, page_html
from .parameters import MAX_CHARACTERS, MAX_FILE_BYTES, read_parameters
from .service import ServedDirection, TranslationService

Value = TypeVar("Value")


def build_app(directions: list[ServedDirection], api_key: str | None, origins: list[str], on_loopback: bool) -> FastAPI:
    """Returns the web application that serves some directions of one model or of several.

    Args:
        api_key: The key that a request must give, or None to serve anyone.
        origins: The web sites whose pages may call the server, beside its own page.
        on_loopback: Whether only this machine can reach the server.
    """
    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages would load scripts from elsewhere
    guard_origins(app, origins, on_loopback)
    for error_type in (StarletteHTTPException, InputError, QueueFullError, ClientDisconnect, Exception):
        app.add_exception_handler(error_type, _answer_error)
    service = TranslationService(directions)
    files = FileService(service)
    service.detect("", directions)  # loads the language identifier now, so that the first request does not wait for it

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        parameters = await read_parameters(request, api_key)
        return JSONResponse(await _while_connected(request, service.answer(parameters)))

    @app.post("/translate_file")
    async def translate_file(request: Request) -> dict[str, str]:
        parameters = await read_parameters(request, api_key, takes_file=True)
        path = await _while_connected(request, files.translate(parameters))
        return {"translatedFileUrl": f"{request.base_url}{path}"}

    @app.get("/download_file/{token}/{name}")
    async def download_file(token: str) -> Response:
        # Clients send no key here. It is an attachment, because an uploaded page must not run as one of the server's.
        name, content = files.download(token)
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(content, media_type="application/octet-stream", headers=headers)

    @app.post("/detect")
    async def detect_language(request: Request) -> list[dict[str, Any]]:
        parameters = await read_parameters(request, api_key)
        return [service.detect(" ".join(parameters.texts()), directions).as_answer()]

    @app.get("/languages")
    async def languages() -> list[dict[str, Any]]:
        listed = []
        for code in service.languages:
            targets = dict.fromkeys(own.target for own in directions if own.source == code)
            listed.append(_describe_language(code) | {"targets": list(targets)})
        return listed

    @app.get("/frontend/settings")
    async def frontend_settings() -> dict[str, Any]:
        source, target = directions[0].source, directions[0].target
        return {
            "charLimit": MAX_CHARACTERS,
            "frontendTimeout": 250,
            "language": {"source": _describe_language(source), "target": _describe_language(target)},
            "apiKeys": bool(api_key),
            "keyRequired": bool(api_key),
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": SUFFIXES,
            "fileSizeLimit": MAX_FILE_BYTES,
            "explain": any(own.explain for own in directions),
        }

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": service.batcher.waiting}

    @app.get("/")
    async def page() -> HTMLResponse:
        return HTMLResponse(page_html())

    @app.post("/sentences")
    async def sentences(request: Request) -> list[str]:
        parameters = await read_parameters(request, api_key)
        translator = service.direction_of(parameters).translator
        return await asyncio.to_thread(cut_into_sentences, " ".join(parameters.texts()), translator)

    @app.api_route("/explain", methods=["GET", "POST"])
    async def explanation(request: Request) -> HTMLResponse:
        parameters = await read_parameters(request, api_key)
        sentence = " ".join(parameters.texts())
        page_lang = parameters.string("lang", default="en")
        direction = service.direction_of(parameters)
        if not (explain := direction.explain):
            raise HTTPException(400, "A CTranslate2 model cannot be explained")
        work = service.batcher.run_alone(lambda: explain(direction.translator, sentence, page_lang))
        return HTMLResponse(await _while_connected(request, work))

    return app


async def _while_connected(request: Request, work: Coroutine[Any, Any, Value]) -> Value:
    """Returns the work's result, or cancels it if the client leaves. One that retries must not lengthen the queue."""
    working = asyncio.create_task(work)
    leaving = asyncio.ensure_future(request.receive())  # once the body has been read, this is the only message left
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _describe_language(code: str) -> dict[str, Any]:
    return {"code": code, "name": english_name(code)}


async def _answer_error(request: Request, error: Exception) -> JSONResponse:
    """Returns an error as LibreTranslate's clients expect it: `{"error": cause}`, with a fitting status."""
    match error:
        case StarletteHTTPException():
            status, message = error.status_code, error.detail
        case InputError():
            status, message = 400, f"Invalid request: {error}"
        case QueueFullError():
            status, message = 429, f"Slowdown: {MAX_WAITING} requests are waiting"
        case ClientDisconnect():  # nobody reads this answer, and it is no fault for the log
            status, message = 400, "The client has left"
        case _:  # uvicorn logs the cause
            status, message = 500, "Cannot translate text"
    return JSONResponse({"error": message}, status)
