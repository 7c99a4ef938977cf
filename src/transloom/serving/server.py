"""Running the app: the socket that it listens on, and a uvicorn server that a signal stops cleanly."""

import signal
import socket

import uvicorn
from fastapi import FastAPI

from transloom.common.errors import InputError, setting

from .parameters import MAX_BODY_BYTES

# A stopping server takes at most so long to answer the requests that it has accepted.
SHUTDOWN_SECONDS = 600


def listen(host: str, port: int) -> socket.socket:
    """Returns a listening socket. We open it ourselves, to know the real address and port before the app is built."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another {setting('port')} or {setting('host')}."
        ) from error
    # Connections inherit this. Without it, the second half of each answer would wait for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def stoppable_server(app: FastAPI) -> uvicorn.Server:
    """Returns a uvicorn server that, on Ctrl-C or SIGTERM, finishes the requests that it has accepted and returns."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        # Some clients put the text in the URL. Of uvicorn's two parsers, only h11 can be told to take one so long.
        http="h11",
        h11_max_incomplete_event_size=MAX_BODY_BYTES,
    )
    server = uvicorn.Server(config)

    def stop(*_: object) -> None:
        server.should_exit = True

    # Once it has stopped, uvicorn raises the signal again. These handlers take it, so that the exit status is 0.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, stop)
    return server


def server_url(host: str, port: int) -> str:
    """Returns the address to type into a browser."""
    return f"http://[{host}]:{port}" if _is_ipv6(host) else f"http://{host}:{port}"


def _is_ipv6(host: str) -> bool:
    return ":" in host
