"""`transloom serve`"""

import logging
import os
import signal
import socket
from argparse import Namespace

from transloom.data.extras import import_extra
from transloom.decoding.backend import TorchBackend
from transloom.decoding.loading import choose_device, load_backend
from transloom.explain.trace import Trace
from transloom.text.errors import InputError

from .translating import load_translator

log = logging.getLogger(__name__)

# A client that stalls in the middle of its request must not keep a stopping server alive.
SHUTDOWN_SECONDS = 600


def run(arguments: Namespace) -> None:
    uvicorn, *_ = (import_extra(name, "serve") for name in ("uvicorn", "fastapi", "python_multipart"))
    from transloom.serving.app import build_app

    backend, tokenizer, *_ = loaded = load_backend(arguments.model, choose_device(arguments.device))
    model = backend.model if isinstance(backend, TorchBackend) else None
    explain = (lambda text, lang: Trace(model, tokenizer, text, None, lang).html()) if model else None
    app = build_app(load_translator(arguments, loaded), explain, os.environ.get("TRANSLOOM_API_KEY"))

    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_SECONDS))
    # Once it has finished what it accepted, uvicorn raises the signal again. With this, that ends in status 0.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    with _listen(arguments.host, arguments.port) as listener:
        host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        log.info("Serving %s at http://%s:%d", arguments.model, host, listener.getsockname()[1])
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error
    # Connections inherit it. Otherwise the second half of each answer would wait for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
