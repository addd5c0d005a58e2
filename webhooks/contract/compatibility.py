"""Compatibility profiles: signing a request as the system that a platform is leaving did."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from webhooks.contract import custom_headers, typed_input
from webhooks.contract.refusals import Invalid
from webhooks.contract.signatures import SigningKey, hmac_digest

MAX_NAME = 40
CHOICES = {
    "hash": ("sha256", "sha1", "sha512"),
    "encoding": ("hex", "base64"),
    "key": ("text", "base64", "hex"),
    "body": ("envelope", "data"),
    "timestamp_format": ("seconds", "milliseconds", "iso8601"),
}
HEADERS = ("signature_header", "id_header", "timestamp_header", "type_header")
MEANINGS = {
    "signature_header": "The header that carries the signature.",
    "signed_string": "What is signed: {body}, and any of {timestamp}, {id}, {type} and {url}.",
    "header_value": "That header's value: {signature}, and any of {timestamp}, {id} and {type}.",
    "separator": "What stands between two signatures during a rotation. With none, only the old "
    "secret signs until it expires.",
    "hash": "sha256, sha1 or sha512.",
    "encoding": "Of the signature: hex or base64.",
    "key": "text keys the HMAC with the whole secret, and base64 or hex with its decoded bytes.",
    "body": "envelope is our whole event, and data is its data alone.",
    "id_header": "A header for the event's id. It is required with data alone.",
    "timestamp_header": "A header for the timestamp, if any.",
    "type_header": "A header for the event's type, if any.",
    "timestamp_format": "Unix seconds or milliseconds, or iso8601, as in 2026-04-17T12:34:56Z.",
}
# What a secret must look like at an endpoint whose profile has the key `hex`.
HEX_SECRET = re.compile(r"([0-9a-fA-F]{2})+")

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_ABOUT_THE_EVENT = ("id", "timestamp", "type")


@dataclass(frozen=True)
class Style:
    signature_header: str
    signed_string: str = "{body}"
    header_value: str = "{signature}"
    separator: str = ""
    hash: str = "sha256"
    encoding: str = "hex"
    key: str = "text"
    body: str = "envelope"
    id_header: str = ""
    timestamp_header: str = ""
    type_header: str = ""
    timestamp_format: str = "seconds"

    @property
    def header_names(self) -> list[str]:
        return [name for setting in HEADERS if (name := getattr(self, setting))]

    @property
    def stored(self) -> dict[str, str]:
        """Format 2's processes fail at a setting that is new, so a default is left out."""
        settings = asdict(self)
        if self.timestamp_format == "seconds":
            del settings["timestamp_format"]
        return settings

    @property
    def needs_format_3(self) -> bool:
        return (
            "{url}" in self.signed_string or self.key == "hex" or self.timestamp_format != "seconds"
        )

    def headers(
        self,
        keys: Sequence[SigningKey],
        id: str,
        type: str,
        now: float,
        body: bytes,
        url: str = "",
    ) -> list[str]:
        """`keys` are newest first. Where only one fits, the deployed one signs until it expires."""
        timestamp = self._timestamp(now)
        about = {"id": id, "timestamp": timestamp, "type": type, "url": url}
        before, _, after = self.signed_string.partition("{body}")
        signed = _fill(before, about).encode() + body + _fill(after, about).encode()
        signers = keys if self.separator else keys[-1:]
        signature = self.separator.join(self._signature(key, signed) for key in signers)
        values = (_fill(self.header_value, about | {"signature": signature}), id, timestamp, type)
        names = (getattr(self, setting) for setting in HEADERS)
        return [f"{name}: {value}" for name, value in zip(names, values, strict=True) if name]

    def _timestamp(self, now: float) -> str:
        if self.timestamp_format == "iso8601":
            return f"{datetime.fromtimestamp(int(now), UTC):%Y-%m-%dT%H:%M:%SZ}"
        return str(int(now * 1000 if self.timestamp_format == "milliseconds" else now))

    def _signature(self, key: SigningKey, signed: bytes) -> str:
        digest = hmac_digest(self._key_of(key), signed, self.hash)
        return digest.hex() if self.encoding == "hex" else base64.b64encode(digest).decode()

    def _key_of(self, key: SigningKey) -> bytes:
        if self.key == "base64":
            return key.decoded
        # No endpoint can join with another secret, but sending must not fail if one has raced in.
        if self.key == "hex" and HEX_SECRET.fullmatch(key.secret):
            return bytes.fromhex(key.secret)
        return key.secret.encode()


SHIPPED = {
    "stripe": Style(
        "Stripe-Signature", "{timestamp}.{body}", "t={timestamp},v1={signature}", ",v1="
    ),
    "github": Style(
        "X-Hub-Signature-256",
        header_value="sha256={signature}",
        body="data",
        id_header="X-GitHub-Delivery",
        type_header="X-GitHub-Event",
    ),
    "svix": Style(
        "svix-signature",
        "{id}.{timestamp}.{body}",
        "v1,{signature}",
        " v1,",
        encoding="base64",
        key="base64",
        body="data",
        id_header="svix-id",
        timestamp_header="svix-timestamp",
    ),
    "shopify": Style(
        "X-Shopify-Hmac-Sha256",
        encoding="base64",
        body="data",
        id_header="X-Shopify-Webhook-Id",
        type_header="X-Shopify-Topic",
    ),
    # Square itself has no header for the id, which its receivers read from the body.
    "square": Style(
        "x-square-hmacsha256-signature",
        "{url}{body}",
        encoding="base64",
        body="data",
        id_header="X-Event-Id",
    ),
}


def name(typed: object, field: str = "name") -> str:
    text = typed_input.line(typed, field, MAX_NAME).lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", text):
        raise Invalid("must be letters, digits, hyphens or underscores.", field)
    return text


def check(given: Mapping[str, str]) -> Style:
    values = asdict(Style("")) | {setting: value for setting, value in given.items() if value}
    for setting, choices in CHOICES.items():
        values[setting] = re.sub(r"[\s_-]", "", values[setting]).lower()
        if values[setting] not in choices:
            raise Invalid(f"must be {' or '.join(choices)}.", setting)
    taken = set()
    for setting in filter(values.get, HEADERS):
        values[setting] = custom_headers.check_name(values[setting], setting)
        if values[setting].lower() in taken:
            raise Invalid("is the name of another of its headers.", setting)
        taken.add(values[setting].lower())
    if not values["signature_header"]:
        raise Invalid("is required.", "signature_header")
    if values["body"] == "data" and not values["id_header"]:
        raise Invalid("is required when the body is data alone, which has no id.", "id_header")
    _check_template(values["signed_string"], "signed_string", "body", (*_ABOUT_THE_EVENT, "url"))
    # Headers are kept in the delivery log, where a URL's query must not be.
    _check_template(values["header_value"], "header_value", "signature", _ABOUT_THE_EVENT)
    for setting in ("header_value", "separator"):
        if not re.fullmatch(r"[ -~]{0,255}", values[setting]):
            raise Invalid("must be one short line of ASCII text.", setting)
    return Style(**values)


def _check_template(template: str, field: str, needed: str, allowed: Sequence[str]) -> None:
    if len(template) > typed_input.MAX_TEXT or "\0" in template:
        raise Invalid(f"must be text of up to {typed_input.MAX_TEXT} characters.", field)
    names = _PLACEHOLDER.findall(template)
    if names.count(needed) != 1 or set(names) - {needed, *allowed}:
        others = ", ".join(f"{{{each}}}" for each in allowed)
        raise Invalid(f"must hold {{{needed}}} once, and can hold only {others} besides.", field)


def _fill(template: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)
