"""Keeping the web pages that the user visits away from the server. A browser would let any of them call it."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from transloom.common.errors import InputError

ANY_ORIGIN = "*"
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def checked_origin(text: str) -> str:
    """Returns an origin that the user typed as a browser would send it."""
    if text == ANY_ORIGIN:
        return text
    scheme, separator, address = text.lower().removesuffix("/").partition("://")
    if not (separator and _host_name(address)) or "/" in address or "*" in address:
        raise InputError(f"--allow_origin takes a scheme and a host, such as https://example.org, not {text!r}.")
    return f"{scheme}://{address.removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"


def is_loopback(host: str) -> bool:
    """Whether a host's name or address means this machine, whatever a name server says."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


@dataclass
class OriginGuard:
    """An ASGI middleware that answers 403 to a request from a foreign page."""

    app: ASGIApp
    allowed: list[str]
    on_loopback: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (cause := self._cause_to_refuse(Headers(scope=scope))):
            refusal = JSONResponse({"error": f"{cause} is not allowed. The server's --allow_origin admits it."}, 403)
            await refusal(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _cause_to_refuse(self, headers: Headers) -> str | None:
        if ANY_ORIGIN in self.allowed:
            return None
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A page can point its own name at 127.0.0.1, and then has the same origin as the server. Its Host shows that.
        if self.on_loopback and host:
            allowed_hosts = [_host_name(allowed.partition("://")[2]) for allowed in self.allowed]
            if not is_loopback(_host_name(host)) and _host_name(host) not in allowed_hosts:
                return f"The host {host[:100]}"
        if origin is not None and origin.lower() not in [*self.allowed, f"http://{host}", f"https://{host}"]:
            return f"The origin {origin[:100]}"
        return None


def _host_name(address: str) -> str:
    """Returns `example.org` for `example.org:5000`, and nothing for what is no address."""
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return ""
