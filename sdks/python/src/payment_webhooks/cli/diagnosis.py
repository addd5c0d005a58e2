"""Why a signature fails. A mistake is named when making it, or undoing it, gives the digest."""

import hmac
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from payment_webhooks._event import leading_id
from payment_webhooks._headers import ID, SIGNATURE, TIMESTAMP, Claim, read_claim
from payment_webhooks._signature import TOLERANCE_SECONDS
from payment_webhooks.cli import mistakes
from payment_webhooks.cli.capture import Capture
from payment_webhooks.errors import MalformedHeaderError


class Finding(NamedTuple):
    code: str
    title: str
    advice: str


@dataclass
class Report:
    """`authentic` says that a given secret signed the request, once mistakes are undone."""

    authentic: bool = False
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, codes: Iterable[str]) -> None:
        for code in codes:
            if (finding := Finding(code, *mistakes.ADVICE[code])) not in self.findings:
                self.findings.append(finding)


class _Match(NamedTuple):
    secret: bytes
    body: bytes
    place: int
    mistakes: tuple[str, ...]


def diagnose(
    request: Capture,
    secrets: list[str],
    computed: list[str] | None,
    received_at: float | None,
    now: float,
) -> Report:
    report = Report()
    try:
        of_event = read_claim(request.headers)
        # A receiver's own code checks the signature of the body, also where that is data alone.
        claim = read_claim([each for each in request.headers if "envelope" not in each[0].lower()])
    except MalformedHeaderError as error:
        advice = (
            f"{error} The capture needs {ID}, {TIMESTAMP} and {SIGNATURE} as they were sent. If "
            "your receiver did not get them so, look at the proxy in front of it."
        )
        return Report(findings=[Finding("malformed_header", "Unusable headers", advice)])

    body = _framed_body(request, report)
    match = min(_matches(claim, secrets, body), key=_simplest, default=None)
    if match:
        report.authentic, body = True, match.body
        report.add(match.mistakes)
        _check_match(report, request, of_event, match)
    elif mistakes.looks_rewritten(body):
        report.add(["reserialised_json"])
        report.notes.append("The original bytes cannot be rebuilt, so the secret went unchecked.")
    else:
        report.findings.append(_no_match(request, secrets))
    if computed is not None:
        _check_computed(report, claim, secrets, match, body, computed)
    _check_clock(report, claim.timestamp, received_at, now)
    return report


def _framed_body(request: Capture, report: Report) -> bytes:
    trimmed = request.body.rstrip()
    if trimmed != request.body and request.header("Content-Length") == str(len(trimmed)):
        report.notes.append(
            "The file has a trailing newline past Content-Length. It was ignored here; your "
            "receiver must not sign one."
        )
        return trimmed
    return request.body


def _matches(claim: Claim, secrets: list[str], body: bytes) -> Iterator[_Match]:
    keys = dict.fromkeys(one for secret in secrets for one in mistakes.repaired_secrets(secret))
    for (key, in_key), (text, in_body) in product(keys, mistakes.repaired_bodies(body)):
        digest = hmac.digest(key, b"t=%d.%b" % (claim.timestamp, text), "sha256")
        if digest in claim.signatures:
            yield _Match(key, text, claim.signatures.index(digest), in_key + in_body)


def _simplest(match: _Match) -> tuple[int, int]:
    return match.place, len(match.mistakes)


def _check_match(report: Report, request: Capture, claim: Claim, match: _Match) -> None:
    if match.place:
        advice = (
            f"This secret made only the second signature, so it is being retired. Deploy the new "
            f"one{_key_id(request)} before the overlap ends, and until then check every v1."
        )
        report.findings.append(Finding("retiring_secret", "Old secret, during a rotation", advice))
    event = claim.event_in(match.body)
    signed = hmac.digest(match.secret, b"t=%d.%b" % (claim.timestamp, event), "sha256")
    if leading_id(event) != claim.event_id or signed not in claim.signatures:
        advice = f"{ID} is not the id in the signed body. It was changed on the way; refuse it."
        report.findings.append(Finding("id_mismatch", "Swapped id", advice))


def _no_match(request: Capture, secrets: list[str]) -> Finding:
    if any(secret.strip().startswith(("whmk_", "whpk_")) for secret in secrets):
        advice = "That is an API key. Use the endpoint's signing secret, which starts with whsec_."
        return Finding("api_key", "API key for secret", advice)
    if request.header("X-Webhook-Key-Id").startswith("key_local"):
        advice = (
            "This came from pwh listen, which has a secret of its own: pwh listen --print-secret"
        )
        return Finding("listen_secret", "Not the secret of pwh listen", advice)
    advice = (
        f"This secret did not sign these bytes. It was retired by a rotation or is another "
        f"endpoint's, unless the body was edited. Find the signing key{_key_id(request)} in pwh "
        "endpoints list. If its secret is lost, rotate."
    )
    return Finding("retired_secret", "Retired or wrong secret", advice)


def _key_id(request: Capture) -> str:
    newest = request.header("X-Webhook-Key-Id").partition(",")[0]
    return f" ({newest[:40]})" if newest else ""


def _check_computed(
    report: Report,
    claim: Claim,
    secrets: list[str],
    match: _Match | None,
    body: bytes,
    computed: list[str],
) -> None:
    keys = [secret.strip().encode(errors="surrogateescape") for secret in secrets]
    for key in dict.fromkeys([match.secret, *keys] if match else keys):
        made = min(_recipes(key, claim, body, computed), key=len, default=None)
        if made is None:
            continue
        report.add(made)
        signs = hmac.digest(key, b"t=%d.%b" % (claim.timestamp, body), "sha256") in claim.signatures
        if match and not signs and not match.mistakes:
            advice = (
                f"Your receiver signs with secret number {keys.index(key) + 1} of those given, "
                "which did not sign this request. Deploy the one that did."
            )
            report.findings.append(Finding("retired_secret", "Retired or wrong secret", advice))
        elif not made:
            report.notes.append("Your code computes the signature in the right way.")
        return
    advice = (
        "No known mistake gives the signature that you computed. Most likely the running receiver "
        "holds another secret, such as a retired one: pass that as a second --secret to find out. "
        "Or it signs other bytes, such as re-serialised JSON, or its own time in place of t."
    )
    report.findings.append(Finding("unexplained", "Your signature is not explained", advice))


def _recipes(key: bytes, claim: Claim, body: bytes, wanted: list[str]) -> Iterator[tuple[str, ...]]:
    prefixes = list(mistakes.wrong_prefixes(claim.event_id, claim.timestamp))
    bodies: dict[bytes, tuple[str, ...]] = {}
    for text, codes in mistakes.wrong_bodies(body):
        bodies.setdefault(text, codes)
    for (used, in_key), (prefix, in_prefix), (text, in_body) in product(
        mistakes.wrong_keys(key), prefixes, bodies.items()
    ):
        for spelt, in_spelling in mistakes.spellings(hmac.digest(used, prefix + text, "sha256")):
            if spelt.decode() in wanted:
                yield in_key + in_prefix + in_body + in_spelling


def _check_clock(report: Report, timestamp: int, received_at: float | None, now: float) -> None:
    age = int(now if received_at is None else received_at) - timestamp
    if abs(age) <= TOLERANCE_SECONDS:
        return
    clock = "This machine's clock" if received_at is None else "Your receiver's clock"
    advice = (
        f"{clock} is {abs(age):,} s {'past' if age > 0 else 'behind'} the request's timestamp, and "
        f"the limit is {TOLERANCE_SECONDS} s. "
    )
    if received_at is None and age > 0:
        advice += "If the capture is simply old, say when it arrived with --received-at."
        if report.findings:
            report.notes.append(advice)
            return
    elif abs(age) < 15 * 3600 and abs((age + 900) % 1800 - 900) < 30:
        advice += "That looks like a time zone: compare Unix seconds, not local time."
    else:
        advice += "Set it by NTP, and verify a request as it arrives, not after queueing it."
    report.findings.append(Finding("clock_skew", "Clock skew", advice))
