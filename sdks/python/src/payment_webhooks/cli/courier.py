"""Sending a request to a receiver the way the service does."""

import base64
import contextlib
import hmac
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import click
import requests
from urllib3.exceptions import HTTPError

from payment_webhooks import sign
from payment_webhooks._event import parse_event
from payment_webhooks._headers import ID
from payment_webhooks.client._transport import root_cause

ATTEMPT_SECONDS = 5
FINAL_STATUSES = (401, 404, 410)
PREFIX = "whsec_"

ca_option = click.option(
    "--ca-bundle",
    type=click.Path(exists=True, dir_okay=False),
    help="Roots in PEM to trust, for a receiver with a private certificate.",
)


@dataclass
class Answer:
    status: int | None = None
    error: str | None = None
    body: str = ""
    duration_ms: int = 0

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


def secret_from(key: bytes) -> str:
    return PREFIX + base64.b64encode(key).decode()


def key_in(secret: str) -> bytes:
    """What Standard Webhooks signs with: the secret decoded or, if it is not base64, its text."""
    encoded = secret.removeprefix(PREFIX)
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return secret.encode()


def headers_for(body: bytes, secrets: Sequence[str], timestamp: int) -> dict[str, str]:
    event = parse_event(body)
    ours = sign(body, secrets, now=datetime.fromtimestamp(timestamp, UTC))
    signed = b"%b.%d.%b" % (ours[ID].encode(), timestamp, body)
    standard = (base64.b64encode(hmac.digest(key_in(one), signed, "sha256")) for one in secrets)
    return {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "PaymentPlatform-Webhook/2.0",
        **ours,
        "X-Webhook-Key-Id": ",".join("key_local" for _ in secrets),
        "X-Webhook-Event": event["type"],
        "X-Webhook-Version": str(event["version"]),
        "webhook-id": ours[ID],
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(f"v1,{one.decode()}" for one in standard),
    }


def post(url: str, body: bytes, headers: Mapping[str, str], ca_bundle: str | None) -> Answer:
    """No redirects, cookies or proxy, and 5 s in all."""
    answer = Answer(error=f"no answer within {ATTEMPT_SECONDS} s")

    def send() -> None:
        with requests.Session() as session:
            session.trust_env = False
            try:
                response = session.post(
                    url,
                    body,
                    headers={**headers, "Accept-Encoding": "identity"},
                    verify=ca_bundle or True,
                    timeout=ATTEMPT_SECONDS + 1,
                    allow_redirects=False,
                    stream=True,
                )
            except requests.RequestException as error:
                answer.error = root_cause(error)
                return
            answer.status, answer.error = response.status_code, None
            with response, contextlib.suppress(HTTPError, OSError):
                answer.body = response.raw.read(2048).decode(errors="replace")

    # In a thread, since the time-out of `requests` is per read and a dripping answer outlasts it.
    started, thread = time.monotonic(), threading.Thread(target=send, daemon=True)
    thread.start()
    thread.join(ATTEMPT_SECONDS)
    return Answer(
        answer.status, answer.error, answer.body, int((time.monotonic() - started) * 1000)
    )


def advice(answer: Answer) -> str:
    match answer.status:
        case None:
            return f"The request failed: {answer.error}. Is your receiver running there?"
        case 400:
            return "If it refused the signature, check that it has exactly this secret."
        case 401:
            return "A 401 ends the retries. Exempt the route from login; refuse forgeries with 400."
        case 403:
            return "A CSRF check or a firewall may be in the way. Exempt this route from it."
        case 404 | 410:
            return f"A {answer.status} ends the retries. Check the URL's path."
        case 405:
            return "The route must accept POST."
        case status if 300 <= status < 400:
            return "Redirects are never followed. Use the final URL; mind its trailing slash."
    return "Look in your receiver's log; only 2xx counts."
