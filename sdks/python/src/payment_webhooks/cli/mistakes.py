"""The known ways to get a signature wrong, each as the bytes that it would produce."""

import base64
import contextlib
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from payment_webhooks.cli import courier
from payment_webhooks.client import _json

ADVICE = {
    "reserialised_json": (
        "Re-serialised JSON",
        "The body was parsed and written out again, which changes spaces, escapes, digits or key "
        "order. Verify the raw bytes, before any JSON middleware sees them.",
    ),
    "data_only": ("Only part of the body", "The whole body is signed, not only its data."),
    "body_repr": (
        "Bytes formatted as text",
        "The body went into a string as b'...'. Join bytes with bytes, or decode it first.",
    ),
    "wrong_charset": (
        "Wrong character set",
        "The body was read as Latin-1. It is UTF-8; better still, keep it as bytes.",
    ),
    "trailing_newline": (
        "Trailing newline",
        "White space was added after the body, which ends at its last }. Look for echo, println or "
        "a reader that joins lines. An editor may also have added it to the saved file.",
    ),
    "missing_t": (
        "Missing t=",
        'The signed text is "t=" + timestamp + "." + body. Stripe\'s scheme leaves out the "t=", '
        "so its libraries and snippets do not fit.",
    ),
    "missing_dot": ("Missing dot", 'The signed text is "t=" + timestamp + "." + body.'),
    "missing_timestamp": (
        "Timestamp not signed",
        'The body alone was signed. The signed text is "t=" + timestamp + "." + body.',
    ),
    "standard_scheme": (
        "The other scheme",
        "That text belongs to Standard Webhooks, whose signature is in webhook-signature. For "
        'X-Webhook-Signature, sign "t=" + timestamp + "." + body.',
    ),
    "stripped_secret": (
        "Stripped secret",
        "The secret has lost its whsec_ prefix or its final =. The key is the whole of it.",
    ),
    "decoded_secret": (
        "Decoded secret",
        "The secret was decoded from base64. The key is its text as shown, whsec_ included.",
    ),
    "secret_newline": (
        "Trailing newline in the secret",
        "The secret has a line break or space around it, as from echo or a file. Trim it.",
    ),
    "quoted_secret": (
        "Quoted secret",
        "The quotes became part of the secret, as they do in Docker's --env-file. Remove them.",
    ),
    "escaped_secret": (
        "URL-encoded secret",
        "The secret's + / or = changed on a trip through a URL or a form. Copy it again.",
    ),
    "base64_for_hex": ("Base64 for hex", "The digest is in base64, but v1 is in lower-case hex."),
    "upper_case_hex": ("Upper-case hex", "The digest is in upper case, but v1 is in lower case."),
}

# Bytes, and the mistakes that set them apart from the right ones.
Variant = tuple[bytes, tuple[str, ...]]

_ENVELOPE = "id specversion source type time datacontenttype version subject test data".split()  # noqa: SIM905
_UNREADABLE = (ValueError, ArithmeticError, RecursionError, LookupError, TypeError)


def repaired_secrets(secret: str) -> Iterator[Variant]:
    """What the secret may have been before it was mishandled."""
    mistakes: list[str] = []
    for mistake, repair in (
        ("secret_newline", lambda text: text.strip().removesuffix("\\n")),
        ("quoted_secret", lambda text: text.strip("\"'\u2018\u2019\u201c\u201d")),
        ("escaped_secret", lambda text: unquote(text).replace(" ", "+")),
        ("decoded_secret", _encoded_again),
        ("stripped_secret", _made_whole),
    ):
        if not mistakes:
            yield _bytes(secret), ()
        if (repaired := repair(secret)) != secret:
            secret = repaired
            mistakes.append(mistake)
            yield _bytes(secret), tuple(mistakes)


def repaired_bodies(body: bytes) -> Iterator[Variant]:
    """What the body may have been when it was signed."""
    yield body, ()
    yield body.rstrip(), ("trailing_newline",)
    with contextlib.suppress(*_UNREADABLE):
        yield body.rstrip().decode().encode("latin-1"), ("wrong_charset",)
    with contextlib.suppress(*_UNREADABLE):
        event = _json.loads(body.decode())
        for members in (event, {name: event[name] for name in _ENVELOPE if name in event}):
            yield _json.dumps(members).encode(), ("reserialised_json",)
            # `data` keeps its publisher's style, which is most often one of Python's.
            for text in _dumped(members["data"], sort_keys=False):
                yield (
                    _json.dumps(members | {"data": _json.RawJson(text)}).encode(),
                    ("reserialised_json",),
                )


def looks_rewritten(body: bytes) -> bool:
    """Whatever its data holds, the service's envelope is compact and in a fixed order."""
    return not (body.startswith(b'{"id":"') and body[43:].startswith(b'","specversion":"'))


def wrong_keys(secret: bytes) -> Iterator[Variant]:
    bare = secret.removeprefix(courier.PREFIX.encode())
    yield secret, ()
    for stripped in (bare, secret.rstrip(b"="), bare.rstrip(b"=")):
        yield stripped, ("stripped_secret",)
    with contextlib.suppress(ValueError):
        if (decoded := courier.key_in(secret.decode())) != secret:
            yield decoded, ("decoded_secret",)
    for ending in (b"\n", b"\r\n", b"\r", b" "):
        yield secret + ending, ("secret_newline",)
    for quote in (b'"', b"'"):
        yield quote + secret + quote, ("quoted_secret",)


def wrong_prefixes(event_id: str, timestamp: int) -> Iterator[Variant]:
    yield b"t=%d." % timestamp, ()
    yield b"%d." % timestamp, ("missing_t",)
    yield b"t=%d" % timestamp, ("missing_dot",)
    yield b"%d" % timestamp, ("missing_t", "missing_dot")
    yield b"", ("missing_timestamp",)
    yield b"%b.%d." % (event_id.encode(), timestamp), ("standard_scheme",)


def wrong_bodies(body: bytes) -> Iterator[Variant]:
    yield body, ()
    for ending in (b"\n", b"\r\n"):
        yield body + ending, ("trailing_newline",)
    yield repr(body).encode(), ("body_repr",)
    yield body.decode("latin-1").encode(), ("wrong_charset",)
    with contextlib.suppress(*_UNREADABLE):
        event = json.loads(body)
        for text in (*_dumped(event, sort_keys=False), *_dumped(event, sort_keys=True), str(event)):
            yield text.encode(), ("reserialised_json",)
            yield text.encode() + b"\n", ("reserialised_json", "trailing_newline")
        # As PHP writes it, and as JavaScript does, to which 10.0 is 10.
        yield next(_dumped(event)).replace("/", "\\/").encode(), ("reserialised_json",)
        whole = json.loads(
            body, parse_float=lambda n: int(f) if (f := float(n)).is_integer() else f
        )
        for text in _dumped(whole):
            yield text.encode(), ("reserialised_json",)
        for text in _dumped(event["data"]):
            yield text.encode(), ("data_only",)


def spellings(digest: bytes) -> Iterator[Variant]:
    hexadecimal = digest.hex().encode()
    yield hexadecimal, ()
    yield hexadecimal.upper(), ("upper_case_hex",)
    for text in (*map(base64.b64encode, (digest, hexadecimal)), base64.urlsafe_b64encode(digest)):
        yield text.rstrip(b"="), ("base64_for_hex",)


def _dumped(value: Any, sort_keys: bool = False) -> Iterator[str]:
    styles: list[dict[str, Any]] = [{"separators": (",", ":")}, {}, {"indent": 2}, {"indent": 4}]
    for style in styles:
        for escaped in (True, False):
            yield json.dumps(value, ensure_ascii=escaped, sort_keys=sort_keys, **style)


def _encoded_again(secret: str) -> str:
    with contextlib.suppress(ValueError):
        if len(key := bytes.fromhex(secret)) == 32:
            return courier.secret_from(key)
    return secret


def _made_whole(secret: str) -> str:
    bare = secret.removeprefix(courier.PREFIX)
    return courier.PREFIX + bare + "=" * (-len(bare) % 4)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
