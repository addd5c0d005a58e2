"""The web process's application. It answers the busiest routes, and Django answers the rest.

Django takes about a millisecond for any request, which at the peak is more than a core. So a
publish with a known key, or a provider's event, is read here on the event loop and committed in a
group. Anything unusual about its key, host or query is left to Django, so the errors are the same.
"""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from http import HTTPStatus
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
from webhooks.inbound import receiving
from webhooks.processes.django_threads import (
    Disconnected,
    DjangoThreads,
    Receive,
    Scope,
    Send,
    pieces,
)
from webhooks.processes.inbound_groups import InboundGroups
from webhooks.publishing import group_commit
from webhooks.publishing.submissions import Submission

# Whether each route takes a batch.
_ROUTES = {
    f"/v1/platform/events{path}{slash}": bool(path)
    for path in ("", "/batch")
    for slash in ("", "/")
}
_INBOUND = re.compile(rb"/v1/inbound/([\w-]{1,64})/?")
# A key is looked up this often, to note that it is in use. Each commit checks that it is valid.
KEY_SECONDS = 30
# Bodies over the first size wait for their turn, so that only the second is held at once.
LARGE_BYTES, MOST_LARGE_BYTES = 32 * 1024, 24 * 1024 * 1024
# How long a call waits for its turn, and again for its commit, before it gets a 503.
WAIT_SECONDS = 10

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
Headers = dict[bytes, bytes]
Answer = publish_calls.Accepted | HttpResponse

# Django logs the same for the requests that it answers.
logger = logging.getLogger("django.request")


class Application:
    def __init__(self) -> None:
        self._django = DjangoThreads()
        self._inbound = InboundGroups(self._django.executor)
        # By the digest of the token: the key's id, and when to look it up again.
        self._keys: dict[str, tuple[UUID, float]] = {}
        self._large_bytes = 0
        self._room_made = asyncio.Condition()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(Disconnected):
            headers = dict(scope["headers"])
            if answer := await self._answer(scope, headers, receive):
                await _send(answer, scope["path"], headers, send)
            else:
                await self._django(scope, receive, send)

    async def _answer(self, scope: Scope, headers: Headers, receive: Receive) -> Answer | None:
        usual = scope["method"] == "POST" and not scope["query_string"]
        if not (usual and _is_allowed(headers.get(b"host", b""))):
            return None
        batch = _ROUTES.get(scope["path"])
        if batch is not None and (key := await self._key(headers)):
            publish = partial(_read_and_commit, headers, receive, key, batch=batch)
            return await self._run(publish, headers, publish_calls.limit(batch=batch), key)
        # A signature can cover a header that is sent twice, whose values Django joins.
        if (route := _INBOUND.fullmatch(scope["raw_path"])) and len(headers) == len(
            scope["headers"]
        ):
            size = int(headers.get(b"content-length", receiving.MAX_BODY_BYTES + 1))
            if size <= receiving.MAX_BODY_BYTES:
                take = partial(
                    self._take_inbound, route[1].decode(), scope["path"], headers, receive
                )
                return await self._run(take, headers, receiving.MAX_BODY_BYTES)
        return None

    async def _take_inbound(
        self, provider: str, path: str, headers: Headers, receive: Receive
    ) -> Answer:
        body = await _body(receive, receiving.MAX_BODY_BYTES)
        texts = {name.decode("latin-1"): value.decode("latin-1") for name, value in headers.items()}
        return await self._inbound.answer(provider, receiving.incoming(path, texts, body))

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

    async def _run(
        self,
        handle: Callable[[], Awaitable[Answer]],
        headers: Headers,
        limit: int,
        key_id: UUID | None = None,
    ) -> Answer:
        """Let `handle` read the body once there is room for it, and turn errors into answers."""
        size = int(headers.get(b"content-length", limit))
        try:
            if size > limit:
                raise json_body.too_large(limit)
            if size <= LARGE_BYTES:
                return await handle()
            async with self._room_for(size):
                return await handle()
        except Disconnected:
            raise
        except Exception as error:
            if isinstance(error, Unauthorized):
                self._keys = {d: entry for d, entry in self._keys.items() if entry[0] != key_id}
            if problem := problems.handle(error, {}):
                return problem
            logger.exception("A request failed")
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
) -> Answer:
    raw = await _body(receive, publish_calls.limit(batch=batch))
    json_body.refuse_compressed(raw, headers.get(b"content-encoding", b"").decode("latin-1"))
    idempotency_key = headers.get(b"idempotency-key", b"").decode("latin-1")
    traceparent = headers.get(b"traceparent", b"").decode("latin-1")
    submission = publish_calls.read(raw, idempotency_key, traceparent, key_id, batch=batch)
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


async def _send(answer: Answer, path: str, request: Headers, send: Send) -> None:
    if isinstance(answer, publish_calls.Accepted):
        status, body = answer.status, msgspec.json.encode(answer.body)
        headers = [(b"content-type", b"application/json")]
    else:
        status, body = answer.status_code, answer.content
        headers = [(name.encode(), value.encode()) for name, value in answer.items()]
    if status >= 400:
        level = logging.ERROR if status >= 500 else logging.WARNING
        logger.log(level, "%s: %s", HTTPStatus(status).phrase, path, extra={"status_code": status})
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
