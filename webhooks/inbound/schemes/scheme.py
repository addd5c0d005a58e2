"""The interface of a signature scheme: parse the headers, parse a key, and compare the two."""

import base64
import hmac
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from webhooks.contract.refusals import Invalid
from webhooks.inbound.rejections import Reason, Rejected

MAX_HEADER = 4096
MIN_SECRET_BYTES = 16
KEY_ID = re.compile(r"[ -~]{1,255}")

_SECONDS = re.compile(r"0|[1-9][0-9]{0,11}")
_VERSION = re.compile(r"v[0-9]{1,3}[a-z]{0,2}")


@dataclass(frozen=True, slots=True)
class Incoming:
    """A request as it arrived. Header names are in lower case."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    def header(self, name: str, *, required: bool = True) -> str:
        value = self.headers.get(name, "")
        if len(value) > MAX_HEADER:
            raise malformed(f"{name} is over {MAX_HEADER} characters")
        value = value.strip(" \t")
        if required and not value:
            raise malformed(f"{name} is missing")
        return value


@dataclass(frozen=True, slots=True)
class Signature:
    """The signed bytes, and the values of which one must match. No `key_ids` means any key."""

    message: bytes = field(repr=False)
    values: Sequence[bytes]
    timestamp: int
    key_ids: Sequence[str] = ()
    expires: int | None = None


@dataclass(frozen=True, slots=True)
class SignatureHeaders:
    """What the headers say, none of it trusted yet."""

    signatures: Sequence[Signature]
    event_id: str | None = None
    unknown_versions: Sequence[str] = ()


class Scheme(ABC):
    title: str
    key_hint = "The signing secret, which starts with whsec_."
    signs_route = False
    names_keys = False
    # Whether a header gives the event's id, so that its body need not.
    has_id_header = False

    @abstractmethod
    def read(self, request: Incoming) -> SignatureHeaders:
        """Raise `Rejected` for headers that are not well formed. Uses no key."""

    @abstractmethod
    def read_key(self, text: str) -> bytes:
        """The key in what the provider handed over, or `Invalid`."""

    def matches(self, signature: Signature, key: bytes) -> bool:
        expected = hmac.digest(key, signature.message, "sha256")
        return any(hmac.compare_digest(expected, value) for value in signature.values)

    def check_body(self, request: Incoming) -> None:  # noqa: B027 - most schemes sign all they need
        """Check that the body belongs to the headers, if the signature alone does not show that."""


def malformed(detail: str) -> Rejected:
    return Rejected(Reason.MALFORMED_HEADER, detail)


def seconds(text: str) -> int:
    if not _SECONDS.fullmatch(text):
        raise malformed("the timestamp is not in Unix seconds")
    return int(text)


def versions_besides(known: Sequence[str], names: Iterable[str]) -> list[str]:
    return sorted({name for name in names if name not in known and _VERSION.fullmatch(name)})


def base64_key(text: str) -> bytes:
    """Decode standard or URL-safe base64, with or without padding."""
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Invalid("is not base64. Paste the whole key and nothing else.", "secret") from None
    return long_enough(key)


def long_enough(key: bytes) -> bytes:
    if len(key) < MIN_SECRET_BYTES:
        raise Invalid(f"is shorter than {MIN_SECRET_BYTES} bytes. Is part of it missing?", "secret")
    return key
