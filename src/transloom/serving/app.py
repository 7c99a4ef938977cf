"""The routes."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from transloom.common.errors import InputError
from transloom.documents.documents import Document, HtmlDocument, PlainDocument
from transloom.translation.results import Candidate, Translation, best_combinations
from transloom.translation.translator import Translator

from .batcher import MAX_WAITING, Batcher, QueueFullError
from .languages import Detection, api_code, detect, english_name, is_meant
from .origins import OriginGuard
from .parameters import MAX_CHARACTERS, alternatives_of, read_parameters, text_parameter, texts_of

Explainer = Callable[[str, str], str]  # a sentence and the page's language, to the page


def build_app(
    translator: Translator, explain: Explainer | None, api_key: str | None, origins: list[str], on_loopback: bool
) -> FastAPI:
    """`origins` are the web sites that may call the server, beside its own page."""
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(openapi_url=None)
    app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    app.add_middleware(OriginGuard, origins, on_loopback)
    _answer_errors_as_json(app)
    batcher = Batcher(lambda texts, n_best: translator.search(texts, n_best=n_best))
    source = api_code(translator.config.source_lang or "source")
    target = api_code(translator.config.target_lang or "target")
    detect("", source, target)  # loads now what the first request would wait for

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        parameters = await read_parameters(request, api_key)
        texts, alternatives = texts_of(parameters), alternatives_of(parameters)
        asked_source, asked_target = (text_parameter(parameters, name) for name in ("source", "target"))
        is_served = (asked_source == "auto" or is_meant(asked_source, source)) and is_meant(asked_target, target)
        if not is_served and not is_meant(asked_source, api_code(asked_target)):
            asked = f"{asked_source[:20]} to {asked_target[:20]}"
            raise HTTPException(400, f"{asked} is not supported: this server translates {source} to {target}")
        if (text_format := text_parameter(parameters, "format", "text")) not in ("text", "html"):
            raise HTTPException(400, f"{text_format[:20]} format is not supported")

        documents: list[Document] = [(HtmlDocument if text_format == "html" else PlainDocument)(text) for text in texts]
        stretches = [document.texts() for document in documents]
        detections = [detect(" ".join(own), source, target) for own in stretches] if asked_source == "auto" else []
        # The places of the texts that are in the target language already.
        unchanged = _in_target_language(detections, source, target) if is_served else set(range(len(texts)))
        wanted = [text for place, own in enumerate(stretches) if place not in unchanged for text in own]
        found = iter(await batcher.translate(wanted, 1 + alternatives))
        results = []
        for place, document in enumerate(documents):
            if place in unchanged:
                results.append(_answer([texts[place]], [], alternatives))
            else:
                results.append(_result(document, list(islice(found, len(stretches[place]))), alternatives))
        for result, detection in zip(results, detections, strict=False):
            result["detectedLanguage"] = detection.as_answer()
        answer = {key: [result[key] for result in results] for key in results[0]}
        if not any(answer["warnings"]):
            del answer["warnings"]
        return JSONResponse(
            answer if isinstance(parameters["q"], list) else {key: one for key, [one] in answer.items()}
        )

    @app.post("/detect")
    async def detect_language(request: Request) -> list[dict[str, Any]]:
        return [detect(" ".join(texts_of(await read_parameters(request, api_key))), source, target).as_answer()]

    @app.get("/languages")
    async def languages() -> list[dict[str, Any]]:
        targets = {target: [], source: [target]}
        return [
            {"code": code, "name": english_name(code), "targets": targets[code]}
            for code in dict.fromkeys([source, target])
        ]

    @app.get("/frontend/settings")
    async def frontend_settings() -> dict[str, Any]:
        sides = {
            side: {"code": code, "name": english_name(code)} for side, code in [("source", source), ("target", target)]
        }
        keys = dict.fromkeys(["apiKeys", "keyRequired"], bool(api_key))
        absent = {"suggestions": False, "filesTranslation": False, "supportedFilesFormat": []}
        return {
            "charLimit": MAX_CHARACTERS,
            "frontendTimeout": 250,
            "language": sides,
            **keys,
            **absent,
            "explain": bool(explain),
        }

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "waiting": batcher.waiting}

    @app.get("/")
    async def page() -> HTMLResponse:
        return HTMLResponse(Path(__file__).with_name("page.html").read_bytes())

    @app.api_route("/explain", methods=["GET", "POST"])
    async def explanation(request: Request) -> HTMLResponse:
        parameters = await read_parameters(request, api_key)
        text, lang = " ".join(texts_of(parameters)), text_parameter(parameters, "lang", "en")
        if not explain:
            raise HTTPException(400, "A CTranslate2 model cannot be explained")
        return HTMLResponse(await batcher.run_alone(lambda: explain(text, lang)))

    return app


def _in_target_language(detections: list[Detection], source: str, target: str) -> set[int]:
    """Returns the places of the texts that need no translation, and refuses a text in a third language."""
    clear = {place: found.language for place, found in enumerate(detections) if found.is_clearly_not_source}
    for language in clear.values():
        if language != target:
            raise HTTPException(
                400,
                f"The text seems to be in {english_name(language)} ({language}), which is not supported: this server "
                f"translates {source} to {target}. To translate it all the same, give source={source}",
            )
    return set(clear)


def _result(document: Document, translations: list[Translation], alternatives: int) -> dict[str, Any]:
    options: list[list[Candidate]] = [translation.candidates for translation in translations]
    versions = [document.rebuilt(texts) for texts, _ in best_combinations(options, 1 + alternatives)]
    warnings = list(dict.fromkeys(warning for translation in translations for warning in translation.warnings))
    return _answer(versions, warnings, alternatives)


def _answer(versions: list[str], warnings: list[str], alternatives: int) -> dict[str, Any]:
    best, *others = versions
    return {"translatedText": best, **({"alternatives": others} if alternatives else {}), "warnings": warnings}


def _answer_errors_as_json(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> JSONResponse:
        match error:
            case AnyHTTPException():
                status, message = error.status_code, error.detail
            case InputError():
                status, message = 400, f"Invalid request: {error}"
            case QueueFullError():
                status, message = 429, f"Slowdown: {MAX_WAITING} requests are waiting"
            case _:  # uvicorn logs its cause
                status, message = 500, "Cannot translate text"
        return JSONResponse({"error": message}, status)

    for kind in (AnyHTTPException, InputError, QueueFullError, Exception):
        app.add_exception_handler(kind, answer)
