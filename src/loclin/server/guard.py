"""Who may use the service, and with how large a request.

Without a token, the service trusts this machine but not the pages in its browser. Such a page
cannot send JSON to another origin without permission, cannot hide its Origin, and cannot
reach loopback under its own name (DNS rebinding) without showing that name as the Host.
"""

import ipaddress
import secrets

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loclin.errors import SettingsError

MOST_BYTES = 4 * 2**20
_SHORTEST_TOKEN = 16
_OPEN_PATHS = "/docs", "/health"  # a browser and a load balancer send no token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise SettingsError(
            f"other machines could reach {host!r}, so the service needs a token: "
            "set LOCLIN_TOKEN, or give --token-file"
        )
    if token is not None and not (
        len(token) >= _SHORTEST_TOKEN and all("!" <= character <= "~" for character in token)
    ):
        raise SettingsError(
            f"the token must have {_SHORTEST_TOKEN} or more ASCII characters, and no spaces"
        )


class Guard:
    """ASGI middleware. It passes a request on only once the whole body has come."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = {key.decode("latin-1"): text.decode("latin-1") for key, text in scope["headers"]}
        if refusal := self._refusal(scope, headers):
            return await _error(*refusal)(scope, receive, send)
        body = bytearray()
        message: Message = {"more_body": True}
        declared = int(headers.get("content-length", 0))
        while message.get("more_body") and max(declared, len(body)) <= MOST_BYTES:
            message = await receive()
            body += message.get("body", b"")
        if max(declared, len(body)) > MOST_BYTES:
            too_large = _error(413, f"body: larger than {MOST_BYTES:,} bytes")
            return await too_large(scope, receive, send)
        if message["type"] != "http.request":  # the client has gone
            return None

        async def whole() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        return await self._app(scope, whole, send)

    def _refusal(self, scope: Scope, headers: dict[str, str]) -> tuple[int, str] | None:
        host = headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._token is None and not is_loopback(name):
            return 403, "Host: without a token, only localhost and loopback addresses are served"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "Origin: another site's page may not use this service"
        if self._token and scope["path"] not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "Authorization: send 'Bearer' and the service's token"
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and kind != "application/json":
            return 415, "Content-Type: must be application/json"
        return None


def _error(status: int, detail: str) -> JSONResponse:
    challenge = {"www-authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": detail}, status, challenge)
