"""Keeping the web pages that the user visits away from the server. A browser would let any of them call it."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from transloom.common.errors import InputError, setting

ANY_ORIGIN = "*"
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def checked_origin(text: str) -> str:
    """Returns an origin that the user typed, in the form in which a browser sends it."""
    if text == ANY_ORIGIN:
        return text
    scheme, separator, address = text.lower().removesuffix("/").partition("://")
    if not separator or not _host_name(address) or "/" in address or "*" in address:
        raise InputError(
            f"{setting('allow_origin')} takes a scheme and a host, such as https://example.org, not {text!r}."
        )
    default_port = _DEFAULT_PORTS.get(scheme, "")
    return f"{scheme}://{address.removesuffix(default_port)}"


def is_loopback(host: str) -> bool:
    """Returns whether a host's name or address means this machine, whatever a name server says."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def guard_origins(app: FastAPI, allowed_origins: list[str], on_loopback: bool) -> None:
    """Lets the pages of the allowed origins read the app's answers, and refuses requests from all other sites."""
    app.add_middleware(
        CORSMiddleware, allow_origins=allowed_origins, allow_methods=["GET", "POST"], allow_headers=["*"]
    )
    # The setting is spelled now, because a request may run in a fresh context, which lacks the command's spelling.
    advice = f"The server's {setting('allow_origin')} admits it."
    app.add_middleware(_OriginGuard, allowed_origins, on_loopback, advice)


@dataclass
class _OriginGuard:
    """An ASGI middleware that answers 403 to a request from a foreign page."""

    app: ASGIApp
    allowed_origins: list[str]
    on_loopback: bool
    advice: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        foreign = self._foreign_header(Headers(scope=scope)) if scope["type"] == "http" else None
        if foreign:
            refusal = JSONResponse({"error": f"{foreign} is not allowed. {self.advice}"}, 403)
            await refusal(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _foreign_header(self, headers: Headers) -> str | None:
        """Returns words for the Host or Origin that shows a request to be foreign, or None if it may pass."""
        if ANY_ORIGIN in self.allowed_origins:
            return None
        host = headers.get("host", "").lower()
        # A page can point its own name at 127.0.0.1, and then has the same origin as the server. Its Host shows that.
        if self.on_loopback and host and not self._is_allowed_host(_host_name(host)):
            return f"The host {host[:100]}"
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in [*self.allowed_origins, f"http://{host}", f"https://{host}"]:
            return f"The origin {origin[:100]}"
        return None

    def _is_allowed_host(self, name: str) -> bool:
        allowed_names = [_host_name(origin.partition("://")[2]) for origin in self.allowed_origins]
        return is_loopback(name) or name in allowed_names


def _host_name(address: str) -> str:
    """Returns "example.org" for "example.org:5000", and "" for what is no address."""
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return ""
