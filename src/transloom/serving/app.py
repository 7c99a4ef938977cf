"""The routes."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from transloom.decoding.translator import Translator
from transloom.text.errors import InputError
from transloom.text.translation import Candidate, Translation, best_combinations

from .batcher import MAX_WAITING, Batcher, QueueFullError
from .documents import Document, HtmlDocument, PlainDocument
from .languages import api_code, detect, english_name, is_meant
from .parameters import MAX_CHARACTERS, alternatives_of, read_parameters, text_parameter, texts_of

Explainer = Callable[[str, str], str]  # a sentence and the page's language, to the page


def build_app(translator: Translator, explain: Explainer | None, api_key: str | None) -> FastAPI:
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(openapi_url=None)
    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    _answer_errors_as_json(app)
    batcher = Batcher(lambda texts, n_best: translator.search(texts, n_best=n_best))
    source = api_code(translator.config.source_lang or "source")
    target = api_code(translator.config.target_lang or "target")
    detect("", (source, target))  # loads now what the first request would wait for

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        parameters = await read_parameters(request, api_key)
        texts, alternatives = texts_of(parameters), alternatives_of(parameters)
        asked_source, asked_target = (text_parameter(parameters, name) for name in ("source", "target"))
        if not ((asked_source == "auto" or is_meant(asked_source, source)) and is_meant(asked_target, target)):
            asked = f"{asked_source[:20]} to {asked_target[:20]}"
            raise HTTPException(400, f"{asked} is not supported: this server translates {source} to {target}")
        if (text_format := text_parameter(parameters, "format", "text")) not in ("text", "html"):
            raise HTTPException(400, f"{text_format[:20]} format is not supported")

        documents: list[Document] = [(HtmlDocument if text_format == "html" else PlainDocument)(text) for text in texts]
        stretches = [document.texts() for document in documents]
        found = iter(await batcher.translate([text for own in stretches for text in own], 1 + alternatives))
        results = [
            _result(document, list(islice(found, len(own))), alternatives)
            for document, own in zip(documents, stretches, strict=True)
        ]
        if asked_source == "auto":
            for result, own in zip(results, stretches, strict=True):
                detected = result["detectedLanguage"] = detect(" ".join(own), (source, target))
                if detected["language"] != source and detected["confidence"] > 90:
                    result["warnings"].append(f"The text seems to be in {target}, but was translated from {source}.")
        answer = {key: [result[key] for result in results] for key in results[0]}
        if not any(answer["warnings"]):
            del answer["warnings"]
        return JSONResponse(
            answer if isinstance(parameters["q"], list) else {key: one for key, [one] in answer.items()}
        )

    @app.post("/detect")
    async def detect_language(request: Request) -> list[dict[str, Any]]:
        return [detect(" ".join(texts_of(await read_parameters(request, api_key))), (source, target))]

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


def _result(document: Document, translations: list[Translation], alternatives: int) -> dict[str, Any]:
    options: list[list[Candidate]] = [translation.candidates for translation in translations]
    best, *others = (document.rebuilt(texts) for texts, _ in best_combinations(options, 1 + alternatives))
    warnings = list(dict.fromkeys(warning for translation in translations for warning in translation.warnings))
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
