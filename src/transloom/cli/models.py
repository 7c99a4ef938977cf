"""The commands that put a trained model before other people: `export`, `explain` and `serve`.

Each imports what it needs when it runs, so that `export` works without the packages `explain/` and `serving/`.
"""

import logging
import os
import secrets
from argparse import Namespace
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transloom.common.errors import InputError, import_extra
from transloom.data.direction import directions_of, exact_direction
from transloom.storage.loading import LoadedModel, load_for_translating
from transloom.text.languages import Direction, directions_matching
from transloom.translation.glossary_file import load_glossaries
from transloom.translation.translator import Translator

from .inputs import in_named_direction
from .outputs import output_to, refuse_localisation_file

if TYPE_CHECKING:
    from transloom.serving.service import ServedDirection

log = logging.getLogger(__name__)

KEY_VARIABLE = "TRANSLOOM_API_KEY"


def run_export(arguments: Namespace) -> None:
    """Writes a model to a new folder, and with --push_to_hub uploads that folder."""
    if arguments.int8 and arguments.format not in ("ctranslate2", "onnx"):
        raise InputError("--int8 needs --format ctranslate2 or onnx.")
    if arguments.runtime and arguments.format != "onnx":
        raise InputError("--runtime needs --format onnx.")
    for flag in ("private", "public", "overwrite"):
        if getattr(arguments, flag) and not arguments.push_to_hub:
            raise InputError(f"--{flag} needs --push_to_hub.")

    from transloom.storage.export import read_trained_model, refuse_used_folder, write_export
    from transloom.storage.push import Push

    folder = Path(arguments.out).expanduser()
    refuse_used_folder(folder)
    model = read_trained_model(arguments.source, arguments.trust_remote_code)
    push = None
    if arguments.push_to_hub:
        push = Push(arguments.push_to_hub, arguments.public, arguments.overwrite)
        push.check()
    add_site = None
    if arguments.format == "onnx":
        from transloom.serving.site import write_site

        add_site = partial(write_site, LoadedModel.from_network(model.network, model.vocabulary), arguments.runtime)
    write_export(model, folder, arguments.format, arguments.int8, add_site)
    print(folder)
    if push:
        print(push.upload(folder))


def run_explain(arguments: Namespace) -> None:
    """Writes the web page that shows one sentence's way through a model."""
    from transloom.explain.trace import Trace

    refuse_localisation_file(arguments.output)
    trace = Trace.from_pretrained(
        arguments.model,
        arguments.text,
        target=arguments.target,
        lang=arguments.lang,
        source_lang=arguments.source_lang,
        target_lang=arguments.target_lang,
        glossary=arguments.glossary,
        protect=arguments.protect,
        trust_remote_code=arguments.trust_remote_code,
    )
    with output_to(arguments.output) as output:
        output.write(trace.html())
    if arguments.output != "-":
        print(arguments.output)


def run_serve(arguments: Namespace) -> None:
    """Serves one model or several over HTTP, until a signal stops it."""
    for package in ("uvicorn", "fastapi", "python_multipart"):
        import_extra(package, "serve")
    from transloom.serving.app import build_app
    from transloom.serving.origins import checked_origin, is_loopback
    from transloom.serving.server import listen, server_url, stoppable_server

    origins = [checked_origin(origin) for origin in arguments.allow_origin]
    key = _key_from_environment(arguments.no_key)
    directions = _served_directions(arguments)

    with listen(arguments.host, arguments.port) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = is_loopback(address)
        if not (key or arguments.no_key or on_loopback):
            key = secrets.token_hex(16)
            log.info("Other machines can reach this server, so requests need this api_key: %s", key)
            log.info("To choose the key, set %s. To serve anyone, give --no_key.", KEY_VARIABLE)
        app = build_app(directions, key, origins, on_loopback)
        server = stoppable_server(app)
        log.info("Serving %s at %s", ", ".join(arguments.models), server_url(arguments.host, port))
        server.run([listener])


def _served_directions(arguments: Namespace) -> list["ServedDirection"]:
    """Loads the models, and returns each of their directions that --source_lang and --target_lang allow."""
    from transloom.serving.service import ServedDirection

    models: dict[Direction, LoadedModel] = {}
    for name in arguments.models:
        for model in _in_each_direction(name, arguments):
            direction = Direction(model.config.source_lang or "", model.config.target_lang or "")
            if models.setdefault(direction, model) is not model:
                log.warning("An earlier model translates %s, so %s is not used for that.", direction, name)
    glossaries = load_glossaries(arguments.glossary, list(models), arguments.glossary_encoding)
    return [
        # A CTranslate2 model has no network to look into, and so no explanations.
        ServedDirection(
            model,
            Translator(model, glossaries[direction], arguments.protect),
            partial(_explanation, model) if model.network else None,
        )
        for direction, model in models.items()
    ]


def _in_each_direction(name: str, arguments: Namespace) -> list[LoadedModel]:
    model = load_for_translating(name, arguments.device, arguments.trust_remote_code)
    matches = directions_matching(directions_of(model.config), arguments.source_lang, arguments.target_lang)
    if not (model.config.directions and matches):
        return [in_named_direction(name, arguments, model)]
    return [model.turned_to(exact_direction(model.config, model.vocabulary, *direction)) for direction in matches]


def _explanation(model: LoadedModel, translator: Translator, text: str, lang: str) -> str:
    from transloom.explain.trace import Trace

    network: Any = copy(model.network)  # the directions share its weights, but each has its own config
    network.config = model.config
    return Trace(network, model.vocabulary, text, None, lang, translator).html()


def _key_from_environment(no_key: bool) -> str | None:
    """Returns the API key that the user has chosen, or None if there is none."""
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not key.strip():
        raise InputError(f"{KEY_VARIABLE} is empty, which would keep nobody out. Set it to a key, or unset it.")
    if key and no_key:
        raise InputError(f"--no_key contradicts {KEY_VARIABLE}. Leave one of them out.")
    return key
