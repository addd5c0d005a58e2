"""The web process's application. It answers the two publish routes, and Django answers the rest.

Django takes about a millisecond for any request, which at the peak is more than a core. So a
publish with a known key is read here, on the event loop, and handed to the group commit. Anything
unusual about its key, host or query is left to Django, so that the errors are the same.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from uuid import UUID

import msgspec
from django import db
from django.conf import settings
from django.http import HttpResponse
from django.http.request import split_domain_port, validate_host

from merchants import api_keys
from merchants.models import Scope as KeyScope
from webhooks.api import publish_calls
from webhooks.contract.refusals import Overloaded, Unauthorized
from webhooks.http import json_body, problems
from webhooks.processes.django_threads import (
    Disconnected,
    DjangoThreads,
    Receive,
    Scope,
    Send,
    pieces,
)
from webhooks.publishing import group_commit
from webhooks.publishing.submissions import Submission

# Whether each route takes a batch.
_ROUTES = {
    f"/v1/platform/events{path}{slash}": bool(path)
    for path in ("", "/batch")
    for slash in ("", "/")
}
# A key is looked up this often, to note that it is in use. Each commit checks that it is valid.
KEY_SECONDS = 30
# Bodies over the first size wait for their turn, so that only the second is held at once.
LARGE_BYTES, MOST_LARGE_BYTES = 32 * 1024, 24 * 1024 * 1024
# How long a call waits for its turn, and again for its commit, before it gets a 503.
WAIT_SECONDS = 10

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
Headers = dict[bytes, bytes]

# Django logs the same for the requests that it answers.
logger = logging.getLogger("django.request")


class Application:
    def __init__(self) -> None:
        self._django = DjangoThreads()
        # By the digest of the token: the key's id, and when to look it up again.
        self._keys: dict[str, tuple[UUID, float]] = {}
        self._large_bytes = 0
        self._room_made = asyncio.Condition()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(Disconnected):
            batch = _ROUTES.get(scope["path"])
            if batch is not None and scope["method"] == "POST" and not scope["query_string"]:
                headers = dict(scope["headers"])
                if _is_allowed(headers.get(b"host", b"")) and (key := await self._key(headers)):
                    answer = await self._publish(headers, receive, key, batch=batch)
                    await _send(answer, scope["path"], headers, send)
                    return
            await self._django(scope, receive, send)

    async def _key(self, headers: Headers) -> UUID | None:
        """The id of the caller's platform key, if that may publish."""
        scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            return None
        digest, now = api_keys.digest(token.strip()), time.monotonic()
        key_id, expires = self._keys.get(digest, (None, 0))
        if key_id and now < expires:
            return key_id
        if key_id:
            # Other calls go on using it while this one looks it up.
            self._keys[digest] = key_id, now + KEY_SECONDS
        loop = asyncio.get_running_loop()
        if found := await loop.run_in_executor(self._django.executor, _look_up, token.strip()):
            self._keys[digest] = found, now + KEY_SECONDS
        return found or key_id

    async def _publish(
        self, headers: Headers, receive: Receive, key_id: UUID, *, batch: bool
    ) -> publish_calls.Accepted | HttpResponse:
        limit = publish_calls.limit(batch=batch)
        size = int(headers.get(b"content-length", limit))
        try:
            if size > limit:
                raise json_body.too_large(limit)
            if size <= LARGE_BYTES:
                return await _read_and_commit(headers, receive, key_id, batch=batch)
            async with self._room_for(size):
                return await _read_and_commit(headers, receive, key_id, batch=batch)
        except Disconnected:
            raise
        except Exception as error:
            if isinstance(error, Unauthorized):
                self._keys = {d: entry for d, entry in self._keys.items() if entry[0] != key_id}
            if problem := problems.handle(error, {}):
                return problem
            logger.exception("Publishing failed")
            return problems.problem(500, problems.OUR_FAULT)

    @asynccontextmanager
    async def _room_for(self, size: int) -> AsyncIterator[None]:
        """Until there is room, the body is not read, and waits with its sender."""
        try:
            async with asyncio.timeout(WAIT_SECONDS), self._room_made:
                await self._room_made.wait_for(lambda: self._large_bytes + size <= MOST_LARGE_BYTES)
                self._large_bytes += size
        except TimeoutError:
            raise Overloaded("Too many large bodies are being read. Try again.") from None
        try:
            yield
        finally:
            self._large_bytes -= size
            async with self._room_made:
                self._room_made.notify_all()


async def _read_and_commit(
    headers: Headers, receive: Receive, key_id: UUID, *, batch: bool
) -> publish_calls.Accepted | HttpResponse:
    raw = await _body(receive, publish_calls.limit(batch=batch))
    json_body.refuse_compressed(raw, headers.get(b"content-encoding", b"").decode("latin-1"))
    idempotency_key = headers.get(b"idempotency-key", b"").decode("latin-1")
    submission = publish_calls.read(raw, idempotency_key, key_id, batch=batch)
    await _commit(submission)
    return publish_calls.answer(submission, batch=batch)


async def _body(receive: Receive, limit: int) -> bytes:
    received, size = [], 0
    async for piece in pieces(receive):
        received.append(piece)
        if (size := size + len(piece)) > limit:
            raise json_body.too_large(limit)
    return b"".join(received)


async def _commit(submission: Submission) -> None:
    loop = asyncio.get_running_loop()
    committed: asyncio.Future[bool] = loop.create_future()

    def resolve(in_time: bool) -> None:
        if not committed.done():
            committed.set_result(in_time)

    submission.on_done = lambda _: loop.call_soon_threadsafe(resolve, True)
    group_commit.of_this_process().submit(submission)
    timer = loop.call_later(WAIT_SECONDS, resolve, False)
    if not await committed:
        raise Overloaded("The commit is taking too long. Try again with the same key.")
    timer.cancel()


async def _send(
    answer: publish_calls.Accepted | HttpResponse, path: str, request: Headers, send: Send
) -> None:
    if isinstance(answer, publish_calls.Accepted):
        status, body = answer.status, msgspec.json.encode(answer.body)
        headers = [(b"content-type", b"application/json")]
    else:
        status, body = answer.status_code, answer.content
        headers = [(name.encode(), value.encode()) for name, value in answer.items()]
        level = logging.ERROR if status >= 500 else logging.WARNING
        logger.log(level, "%s: %s", answer.reason_phrase, path)
    headers += [(b"content-length", b"%d" % len(body)), *_HEADERS]
    if request.get(b"x-forwarded-proto") == b"https" and settings.SECURE_HSTS_SECONDS:
        headers.append((b"strict-transport-security", b"max-age=%d" % settings.SECURE_HSTS_SECONDS))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


@lru_cache(maxsize=64)
def _is_allowed(host: bytes) -> bool:
    domain, _ = split_domain_port(host.decode("latin-1"))
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)


def _look_up(token: str) -> UUID | None:
    """None also if the database is away, which the commit or Django's view will then report."""
    try:
        db.close_old_connections()
        key = api_keys.recognise(token)
    except db.Error:
        return None
    return key.id if key and key.merchant_id is None and key.allows(KeyScope.PUBLISH) else None
