"""Adding OAuth2 tokens to requests, on their way to the sender.

Tokens are fetched by a second sender, which has its own thread and the same address guard. An
endpoint has one such request open at most, and its deliveries wait for that.
"""

import dataclasses
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from webhooks.contract import oauth
from webhooks.contract.extras import Extras
from webhooks.contract.outcomes import Outcome
from webhooks.transport.exchange import Exchange, Request, TokenSource
from webhooks.transport.sender import Sender

# After one of these statuses the token is not used again, since it may have been revoked. Gateways
# also refuse a token with 403, with a redirect to their login page, or with 498 (Invalid Token).
_TOKEN_IN_DOUBT = frozenset({302, 303, 307, 401, 403, 498})


class _Token(NamedTuple):
    value: str
    # On the monotonic clock.
    used_until: float


class _Waiting(NamedTuple):
    request: Request
    # True once a 401 has got it a new token, so that the next is final.
    renewed: bool


class AuthorizingSender:
    """Works as `Sender` does. A request whose endpoint needs no token goes straight to that."""

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._sender = Sender(connections)
        self._fetcher: Sender | None = None
        self._lock = threading.Lock()
        self._tokens: dict[TokenSource, _Token] = {}
        self._waiting: dict[TokenSource, list[_Waiting]] = {}

    @property
    def waiting(self) -> int:
        return self._sender.waiting

    def send(self, requests: Sequence[Request]) -> None:
        self._sender.send([request for request in requests if not request.target.tokens])
        for request in requests:
            if source := request.target.tokens:
                self._authorize(source, _Waiting(request, renewed=False))

    def close(self) -> None:
        self._sender.close()
        if self._fetcher:
            self._fetcher.close()

    def _authorize(self, source: TokenSource, each: _Waiting) -> None:
        with self._lock:
            token = self._tokens.get(source)
            if not token or token.used_until <= time.monotonic():
                self._tokens.pop(source, None)
                if source not in self._waiting:
                    self._fetcher = self._fetcher or Sender(self._connections)
                    done = partial(self._on_token, source)
                    self._fetcher.send([Request(source.target, source.client.request, done)])
                self._waiting.setdefault(source, []).append(each)
                return
        self._send_with(token.value, source, each)

    def _on_token(self, source: TokenSource, answer: Exchange) -> None:
        token = None
        if answer.outcome is Outcome.DELIVERED:
            token = oauth.read_token(answer.response_body)
        with self._lock:
            waiting, now = self._waiting.pop(source), time.monotonic()
            self._tokens = {
                key: kept for key, kept in self._tokens.items() if kept.used_until > now
            }
            if token:
                self._tokens[source] = _Token(token.access_token, now + token.seconds_of_use)
        for each in waiting:
            if token:
                self._send_with(token.access_token, source, each)
            else:
                each.request.done(_failure(each.request, answer))

    def _discard(self, source: TokenSource, token: str) -> None:
        """An answer that comes late must not cost the token that has replaced its own."""
        with self._lock:
            if (kept := self._tokens.get(source)) and kept.value == token:
                del self._tokens[source]

    def _send_with(self, token: str, source: TokenSource, each: _Waiting) -> None:
        def done(exchange: Exchange) -> None:
            if exchange.status_code in _TOKEN_IN_DOUBT:
                self._discard(source, token)
            if exchange.status_code == 401 and not each.renewed:
                self._authorize(source, _Waiting(each.request, renewed=True))
            else:
                each.request.done(exchange)

        extras = each.request.target.extras or Extras()
        headers = {**extras.headers, "Authorization": f"Bearer {token}"}
        extras = dataclasses.replace(extras, headers=headers)
        target = dataclasses.replace(each.request.target, extras=extras)
        self._sender.send([replace(each.request, target=target, done=done)])


def _failure(request: Request, answer: Exchange) -> Exchange:
    """It has no status, so that a 401 or 404 from the token URL does not end the retries."""
    outcome, error = answer.outcome, f"The request to the token URL failed. {answer.error}"
    if answer.status_code:
        outcome, error = Outcome.NO_TOKEN, oauth.explain(answer.status_code, answer.response_body)
    return Exchange(outcome, request.target.url, answer.started_at, answer.finished_at, error=error)
