"""The demo's merchants, and how each one's server behaves."""

import queue
import random
import ssl
import time
from collections.abc import Iterator
from http import HTTPStatus

from merchants import accounts, audit
from merchants.models import Merchant
from webhooks import endpoints
from webhooks.contract import envelope
from webhooks.demo.receiver import Arrival, Receiver
from webhooks.keys import signing
from webhooks.models import Endpoint

ACTOR = audit.Actor(audit.Kind.SYSTEM, "the demo")


class Shop:
    id: str
    habit: str
    events = "*"

    def respond(self, arrival: Arrival) -> HTTPStatus:
        raise NotImplementedError

    def open(self, tls: ssl.SSLContext) -> Receiver:
        """Start the shop's server, and point its endpoint there. Earlier runs' history stays."""
        if not Merchant.objects.filter(id=self.id).exists():
            name = self.id.replace("-", " ").title()
            accounts.create(ACTOR, id=self.id, name=name, email=f"webhooks@{self.id}.example")
        receiver = Receiver(tls, self.respond)
        path = f"/{self.id}/webhooks"
        url, events = receiver.origin + path, [self.events]
        existing = Endpoint.objects.existing().filter(merchant_id=self.id, url__endswith=path)
        endpoint = existing.first()
        if endpoint and self.keeps(endpoint):
            endpoints.update(ACTOR, endpoint, url=url, events=events)
        else:
            if endpoint:
                endpoints.delete(ACTOR, endpoint)
            endpoint, _ = endpoints.register(
                ACTOR, self.id, url=url, events=events, description=self.habit
            )
        self.endpoint = endpoint
        receiver.secret = signing.keys_of(endpoint)[0].secret
        return receiver

    def keeps(self, endpoint: Endpoint) -> bool:
        return True


class Healthy(Shop):
    id = "healthy-shop"
    habit = "Answers 200 at once."

    def __init__(self) -> None:
        self._arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()

    def respond(self, arrival: Arrival) -> HTTPStatus:
        self._arrivals.put(arrival)
        return HTTPStatus.OK

    def news(self) -> Iterator[Arrival]:
        """The requests that have arrived since the last call."""
        while not self._arrivals.empty():
            yield self._arrivals.get()

    def keeps(self, endpoint: Endpoint) -> bool:
        """The sample payment must arrive, whatever was done to this endpoint in the last run."""
        return bool(endpoint.status == Endpoint.Status.ACTIVE)


class Slow(Shop):
    id = "slow-shop"
    habit = "Takes seconds to answer, and sometimes too long."
    events = "payment.captured"

    def respond(self, arrival: Arrival) -> HTTPStatus:
        time.sleep(random.triangular(0.5, 7, 1))
        return HTTPStatus.OK


class Flaky(Shop):
    id = "flaky-shop"
    habit = "Answers 503 to one request in three."

    def respond(self, arrival: Arrival) -> HTTPStatus:
        return random.choice([HTTPStatus.OK, HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE])


class Broken(Shop):
    id = "broken-shop"
    habit = "Answers 500 or 404 until it is pinged."
    mended = False

    def respond(self, arrival: Arrival) -> HTTPStatus:
        self.mended |= arrival.event["type"] == envelope.PING
        if self.mended:
            return HTTPStatus.OK
        return HTTPStatus.NOT_FOUND if random.random() < 0.2 else HTTPStatus.INTERNAL_SERVER_ERROR
