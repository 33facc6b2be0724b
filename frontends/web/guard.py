"""Keeps other sites' pages from using the server, and bounds what a request may send."""

import json
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .limits import MAX_BODY_BYTES

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


def refusal(status: int, cause: str) -> Response:
    # Escaped to ASCII, because the cause may quote a request, which need not be valid Unicode.
    return Response(json.dumps({"detail": cause}), status, media_type="application/json")


class Guard:
    """`host` is the name that the server was bound to."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._names = {*LOOPBACK_NAMES, host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        cause = self._foreign(scope)
        if cause:
            return await refusal(403, cause)(scope, receive, send_with_headers)
        body = bytearray()
        more = True
        while more:  # counted as it arrives, since a client need not say how much will
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                cause = f"a file or a request may have {MAX_BODY_BYTES:,} bytes at most"
                return await refusal(413, cause)(scope, receive, send_with_headers)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_with_headers)

    def _foreign(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        found = _HOST.fullmatch(host)
        # The address that the request arrived at is ours too, which matters when bound to all of them.
        if not found or (found[1] or found[2]) not in {*self._names, *(scope.get("server") or ())[:1]}:
            return f"the Host header {host[:100]!r} does not name this server"
        if origin is not None and origin.lower() != f"http://{host}":
            return f"the Origin {origin[:100]!r} is not this server's own page"
        return None
