"""A provider's signed events, each of which becomes one of ours."""

import hmac
import json
import socket
import time

from benchmarks import events, ledger
from benchmarks.lab import Lab, Site
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import offer, start_warm

SECRET = "whsec_" + "benchmark" * 4
SECONDS = 60
_SET_UP = f"""
from merchants.audit import COMMAND_LINE as actor
from webhooks.inbound import keyring, providers
from webhooks.inbound.models import Provider, Rule

provider = providers.save(Provider(name="stripe", scheme="stripe"), actor)
keyring.add(provider, {SECRET!r}, actor)
providers.save_rule(Rule(provider=provider, **providers.STRIPE_RULE), actor)
"""


class _Stripe(Calls):
    """Signs each event as it is sent, and times its answer from when it was due."""

    def __init__(self, site: Site) -> None:
        super().__init__(site, encode=_payment_intent)
        self.waits: list[float] = []
        self._due: dict[int, float] = {}
        self._sent: dict[socket.socket, int] = {}

    def send(self, numbers: range) -> None:
        self._due.update(dict.fromkeys(numbers, time.time()))
        super().send(numbers)

    def _post(self, peer: socket.socket, body: str) -> None:
        self._sent[peer], now = json.loads(body)["number"], int(time.time())
        signature = hmac.new(SECRET.encode(), f"{now}.{body}".encode(), "sha256").hexdigest()
        peer.sendall(
            "POST /v1/inbound/stripe HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Stripe-Signature: t={now},v1={signature}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    def _note_answer(self, peer: socket.socket, status: str, body: bytes) -> None:
        self.waits.append(time.time() - self._due.pop(self._sent[peer]))
        if status != "200":
            self.errors[status] += 1


def _payment_intent(number: int) -> str:
    metadata = {"merchant": events.merchant_of(number), "order_id": events.order_id(number)}
    intent = {"id": f"pi_{number}", "amount_received": 4999, "currency": "eur"}
    return json.dumps(
        {
            "id": f"evt_{number}",
            "number": number,
            "type": "payment_intent.succeeded",
            "created": int(time.time()),
            "livemode": True,
            "data": {"object": intent | {"metadata": metadata, "description": "x" * 700}},
        }
    )


def inbound(lab: Lab) -> Figures:
    """Signed Stripe events at a third of the peak, through the ready rule to the merchants."""
    with lab.site() as site:
        site.stack.manage("shell", "--command", _SET_UP)
        start_warm(site)
        provider = _Stripe(site)
        figures = offer(site, provider, SECONDS, rate=lab.options.rate // 3)
        return figures | {"answer_ms": ledger.percentiles(provider.waits)}
