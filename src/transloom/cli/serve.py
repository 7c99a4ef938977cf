"""`transloom serve`"""

import logging
import os
import secrets
import signal
import socket
from argparse import Namespace

from transloom.common.errors import InputError, import_extra
from transloom.explain.trace import Trace
from transloom.storage.loading import load_for_translating

from .translating import load_translator

log = logging.getLogger(__name__)

KEY_VARIABLE = "TRANSLOOM_API_KEY"
# A client that stalls in the middle of its request must not keep a stopping server alive.
SHUTDOWN_SECONDS = 600


def run(arguments: Namespace) -> None:
    uvicorn, *_ = (import_extra(name, "serve") for name in ("uvicorn", "fastapi", "python_multipart"))
    from transloom.serving.app import build_app
    from transloom.serving.origins import checked_origin, is_loopback

    origins, key = [checked_origin(origin) for origin in arguments.allow_origin], _given_key(arguments.no_key)
    loaded = load_for_translating(arguments.model, arguments.device)
    network = loaded.network
    explain = (lambda text, lang: Trace(network, loaded.vocabulary, text, None, lang).html()) if network else None
    translator = load_translator(arguments, loaded)

    with _listen(arguments.host, arguments.port) as listener:
        address, port, *_ = listener.getsockname()
        if not (key or arguments.no_key or is_loopback(address)):
            key = secrets.token_hex(16)
            log.info("Other machines can reach this server, so requests need this api_key: %s", key)
            log.info("To choose the key, set %s. To serve anyone, give --no_key.", KEY_VARIABLE)
        app = build_app(translator, explain, key, origins, is_loopback(address))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_SECONDS))
        # Once it has finished what it accepted, uvicorn raises the signal again. With this, that ends in status 0.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        log.info("Serving %s at http://%s:%d", arguments.model, host, port)
        server.run([listener])


def _given_key(no_key: bool) -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not key.strip():
        raise InputError(f"{KEY_VARIABLE} is empty, which would keep nobody out. Set it to a key, or unset it.")
    if key and no_key:
        raise InputError(f"--no_key contradicts {KEY_VARIABLE}. Leave one of them out.")
    return key


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    # Connections inherit it. Otherwise the second half of each answer would wait for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
