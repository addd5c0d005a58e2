"""Running Django's views in threads, each of which is given a request only once all of it is here.

Django's own ASGI handler would start a thread, and so a database connection, for each request.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from tempfile import SpooledTemporaryFile
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from webhooks.http import slow_calls
from webhooks.publishing import MAX_BATCH_BYTES

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

# A longer body waits in a temporary file, so that slow clients cannot fill the memory.
IN_MEMORY_BYTES = 16 * 1024
# Enough pieces for the largest static file, so that a slow reader of one holds no thread.
QUEUED_PIECES = 256


class Disconnected(Exception):
    pass


async def pieces(receive: Receive) -> AsyncIterator[bytes]:
    more = True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Disconnected
        yield message.get("body", b"")
        more = message.get("more_body", False)


class DjangoThreads:
    def __init__(self) -> None:
        wsgi: Any = get_wsgi_application()
        self._bridge: Any = WSGIMiddleware(wsgi, slow_calls.WEB_THREADS, QUEUED_PIECES)
        self.executor = self._bridge.executor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(dict(scope["headers"]).get(b"content-length", 0))
        most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
            if declared <= most:
                async for piece in pieces(receive):
                    body.write(piece)
                    if body.tell() > most:
                        break
            # A body that was not read to its end gets a length that every route refuses.
            length = MAX_BATCH_BYTES + 1 if max(declared, body.tell()) > most else body.tell()
            body.seek(0)

            async def replay() -> dict[str, Any]:
                return {"type": "http.request", "body": body.read()}

            # WSGI spells X_Forwarded_Proto as it does X-Forwarded-Proto, which a proxy vouches for.
            kept = [(n, v) for n, v in scope["headers"] if b"_" not in n and n != b"content-length"]
            headers = [*kept, (b"content-length", b"%d" % length)]
            await self._bridge(scope | {"headers": headers}, replay, send)
