"""The commands that put a trained model before other people: `export`, `explain` and `serve`.

Each imports what it needs when it runs, so that `export` works without the packages `explain/` and `serving/`.
"""

import logging
import os
import secrets
from argparse import Namespace
from pathlib import Path

from transloom.common.errors import InputError, import_extra
from transloom.storage.loading import load_for_translating

from .inputs import in_named_direction, load_translator
from .outputs import output_to, refuse_localisation_file

log = logging.getLogger(__name__)

KEY_VARIABLE = "TRANSLOOM_API_KEY"


def run_export(arguments: Namespace) -> None:
    """Writes a model to a new folder, and with --push_to_hub uploads that folder."""
    from transloom.storage.export import read_trained_model, refuse_used_folder, write_export
    from transloom.storage.push import Push

    folder = Path(arguments.out).expanduser()
    refuse_used_folder(folder)
    if arguments.int8 and arguments.format != "ctranslate2":
        raise InputError("--int8 needs --format ctranslate2.")
    for flag in ("private", "public", "overwrite"):
        if getattr(arguments, flag) and not arguments.push_to_hub:
            raise InputError(f"--{flag} needs --push_to_hub.")

    model = read_trained_model(arguments.source, arguments.trust_remote_code)
    push = None
    if arguments.push_to_hub:
        push = Push(arguments.push_to_hub, arguments.public, arguments.overwrite)
        push.check()
    write_export(model, folder, arguments.format, arguments.int8)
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
        trust_remote_code=arguments.trust_remote_code,
    )
    with output_to(arguments.output) as output:
        output.write(trace.html())
    if arguments.output != "-":
        print(arguments.output)


def run_serve(arguments: Namespace) -> None:
    """Serves a model over HTTP, until a signal stops it."""
    for package in ("uvicorn", "fastapi", "python_multipart"):
        import_extra(package, "serve")
    from transloom.explain.trace import Trace
    from transloom.serving.app import build_app
    from transloom.serving.origins import checked_origin, is_loopback
    from transloom.serving.server import listen, server_url, stoppable_server

    origins = [checked_origin(origin) for origin in arguments.allow_origin]
    key = _key_from_environment(arguments.no_key)
    model = load_for_translating(arguments.model, arguments.device, arguments.trust_remote_code)
    model = in_named_direction(arguments, model)
    translator = load_translator(arguments, model)

    def explain(text: str, lang: str) -> str:
        assert model.network is not None
        return Trace(model.network, model.vocabulary, text, None, lang).html()

    with listen(arguments.host, arguments.port) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = is_loopback(address)
        if not (key or arguments.no_key or on_loopback):
            key = secrets.token_hex(16)
            log.info("Other machines can reach this server, so requests need this api_key: %s", key)
            log.info("To choose the key, set %s. To serve anyone, give --no_key.", KEY_VARIABLE)
        # A CTranslate2 model has no network to look into, and so no explanations.
        app = build_app(translator, explain if model.network else None, key, origins, on_loopback)
        server = stoppable_server(app)
        log.info("Serving %s at %s", arguments.model, server_url(arguments.host, port))
        server.run([listener])


def _key_from_environment(no_key: bool) -> str | None:
    """Returns the API key that the user has chosen, or None if there is none."""
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not key.strip():
        raise InputError(f"{KEY_VARIABLE} is empty, which would keep nobody out. Set it to a key, or unset it.")
    if key and no_key:
        raise InputError(f"--no_key contradicts {KEY_VARIABLE}. Leave one of them out.")
    return key
