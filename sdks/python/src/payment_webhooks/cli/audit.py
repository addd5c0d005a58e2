"""`audit`: does a receiver accept what it should, and nothing else?"""

import os
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import click

from payment_webhooks._headers import ID
from payment_webhooks._signature import TOLERANCE_SECONDS
from payment_webhooks.cli import courier, inputs, output
from payment_webhooks.cli.output import Exit, Stop, json_option
from payment_webhooks.client import _json

# Far enough past the limit that an honest difference between the two clocks does not decide it.
OUT_OF_RANGE_SECONDS = TOLERANCE_SECONDS + 60


@dataclass(frozen=True)
class Check:
    name: str
    authentic: bool
    fix: str
    body: bytes
    headers: dict[str, str]


@dataclass(frozen=True)
class Result:
    check: str
    expected: str
    status: int | None
    verdict: str
    finding: str = ""
    advice: str = ""


@click.command()
@click.argument("url", type=inputs.url)
@click.option("--secret", multiple=True, help="The receiver's. Default: $WEBHOOK_SECRETS.")
@courier.ca_option
@json_option
def audit(url: str, secret: tuple[str, ...], ca_bundle: str | None, as_json: bool) -> None:
    """Check that your receiver refuses forgeries.

    Sends eleven requests from this machine to URL, which must be your own. Each is a
    payment.captured with "test": true, for a payment that does not exist.
    """
    results = _run(url, _usable(inputs.secrets(secret)[0]), ca_bundle)
    failed = sum(result.verdict == "FAIL" for result in results)
    if as_json:
        output.show_json({"ok": not failed, "checks": [vars(result) for result in results]})
    else:
        _print(results, failed)
    output.exit_unless(not failed)


def _usable(secret: str) -> str:
    secret = secret.strip()
    # A secret that was brought from another system need not start with whsec_, or be base64.
    is_text = secret.isascii() and secret.isprintable()
    if not is_text or secret == courier.PREFIX or secret.startswith(("whmk_", "whpk_")):
        raise Stop("The secret must be the endpoint's whole signing secret.", Exit.USAGE)
    return secret


def _run(url: str, secret: str, ca_bundle: str | None) -> list[Result]:
    results: list[Result] = []
    for check in _checks(secret):
        answer = courier.post(url, check.body, check.headers, ca_bundle)
        result = _judge(check, answer)
        if not results and answer.status is None:
            return [result]
        # A receiver that refuses a valid request would refuse a forgery for the same reason.
        if results and results[0].verdict == "FAIL" and not answer.ok:
            result = replace(result, verdict="UNKNOWN", finding="", advice="")
        results.append(result)
    return results


def _checks(secret: str) -> Iterator[Check]:
    """Each has a new id, so that a receiver's handling of duplicates cannot decide it."""
    stranger = courier.secret_from(os.urandom(32))

    def signed(*secrets: str, age: int = 0, body: bytes = b"") -> tuple[bytes, dict[str, str]]:
        body = body or _event()
        return body, courier.headers_for(body, secrets, int(time.time()) - age)

    first = _event()
    yield Check("valid", True, "", *signed(secret, body=first))

    fix = "Verify the request's raw bytes. Parsing them and writing them out again changes them."
    awkward = _event(metadata=_json.RawJson('{"z": 10.10, "a": "café \\u00e9 ☃"}'))
    yield Check("exact bytes", True, fix, *signed(secret, body=awkward))

    fix = "Anyone who sees one request can change its amount. Verify the signature over the body."
    body, headers = signed(secret)
    yield Check("altered", False, fix, body.replace(b'"amount":1,', b'"amount":2,'), headers)

    fix = f"A recorded request can be replayed. Refuse timestamps over {TOLERANCE_SECONDS} s old."
    yield Check("stale", False, fix, *signed(secret, age=OUT_OF_RANGE_SECONDS))

    fix = (
        f"Refuse timestamps over {TOLERANCE_SECONDS} s ahead too: compare the absolute difference."
    )
    yield Check("future", False, fix, *signed(secret, age=-OUT_OF_RANGE_SECONDS))

    fix = 'Anyone can post a payment. Refuse a missing signature, before you look at "test".'
    body, headers = signed(secret)
    bare = {name: value for name, value in headers.items() if "signature" not in name.lower()}
    yield Check("unsigned", False, fix, body, bare)

    fix = "Anyone can sign a payment. Compute the signature with your secret, and compare."
    yield Check("wrong secret", False, fix, *signed(stranger))

    fix = f"{ID} is not signed, so a replay can pass as new. Compare it with the body's id."
    body, headers = signed(secret)
    swapped = dict.fromkeys([ID, "webhook-id"], str(uuid.uuid4()))
    yield Check("swapped id", False, fix, body, headers | swapped)

    fix = "Answer 2xx to an id that you have seen, without acting, or it is retried for a day."
    yield Check("duplicate", True, fix, *signed(secret, body=first))

    fix = "A rotation would cut you off. Accept a request if any of its v1 values matches."
    yield Check("two signatures, yours first", True, fix, *signed(secret, stranger))
    yield Check("two signatures, yours last", True, fix, *signed(stranger, secret))


def _event(**data: object) -> bytes:
    id = uuid.uuid4()
    event = {
        "id": id,
        "specversion": "1.0",
        "source": "/payments",
        "type": "payment.captured",
        "time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "datacontenttype": "application/json",
        "version": 1,
        "test": True,
        "data": {"payment_id": f"pay_audit_{id.hex}", "amount": 1, "currency": "EUR", **data},
    }
    return _json.dumps(event).encode()


def _judge(check: Check, answer: courier.Answer) -> Result:
    def result(verdict: str, finding: str = "", advice: str = "") -> Result:
        expected = "accept" if check.authentic else "refuse"
        return Result(check.name, expected, answer.status, verdict, finding, advice)

    if answer.status is None:
        return result("FAIL", "no answer", courier.advice(answer))
    if check.authentic and not answer.ok:
        return result("FAIL", "wrongly refused", check.fix or courier.advice(answer))
    if not check.authentic and answer.ok:
        return result("FAIL", "wrongly accepted", check.fix)
    if answer.status in courier.FINAL_STATUSES:
        advice = "That status would end a real event's retries while your secret is wrong. Use 400."
        return result("WARN", f"refused with {answer.status}", advice)
    if not answer.ok and answer.status // 100 != 4:
        advice = "It was not accepted, but your handler may have crashed. Answer 400."
        return result("WARN", f"refused with {answer.status}", advice)
    return result("PASS")


def _print(results: list[Result], failed: int) -> None:
    rows = [vars(result) | {"finding": result.finding or " "} for result in results]
    output.table(
        rows, verdict="result", check="request", expected="should", status="answer", finding=""
    )
    for advice in dict.fromkeys(result.advice for result in results if result.advice):
        output.say()
        output.say(f"{'; '.join(one.check for one in results if one.advice == advice)}:")
        output.paragraph(advice)
    output.say()
    if failed:
        unknown = any(result.verdict == "UNKNOWN" for result in results)
        rest = " Refusals prove nothing until a valid request is accepted." * unknown
        output.say(f"{output.counted(failed, 'check')} failed.{rest}")
    else:
        output.say("Nothing was wrongly accepted or refused.")
        output.say("Only your own records can show whether it acted on a test or a duplicate.")
