"""An event's `data`: checked as a JSON value, and carried as the publisher's own bytes."""

import codecs
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

from webhooks.contract.refusals import Invalid, Refusal, TooLarge

MAX_BYTES = 256 * 1024
MAX_DEPTH = 64
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep."

_CONTAINERS = (Mapping, list, tuple, set, frozenset)
_PLAIN = {str, int, bool, type(None)}
# `canonical` spells 1e3 as the integer 1000, up to this many zeros. No double has as many.
_MOST_ZEROS = 400


class Payload(msgspec.Struct, frozen=True):
    raw: bytes
    value: dict[str, Any]


def read(data: object, field: str = "data") -> Payload:
    """Take JSON text, whose digits and key order are kept, or Python values."""
    with refusing_bad_json(field):
        plain = type(data) is dict and _is_plain(data)
        raw = _encode(data) if plain else _as_json(data)
        if len(raw) > MAX_BYTES:
            raise TooLarge(f"is {len(raw):,} bytes; the limit is {MAX_BYTES:,}.")
        value = data if plain else parse(raw)
    if not isinstance(value, dict):
        raise Invalid("must be a JSON object.", field)
    return Payload(raw, value)


def write(event: object) -> bytes:
    """A whole event as JSON, with the values in its `data` spelt as `read` spells them."""
    with refusing_bad_json("event"):
        # The event and its `versions` are two levels above the data, and do not count as depth.
        _check_values(event, depth=-1)
        return _encode(event)


def spell(value: object) -> str:
    """Checked values as JSON text, in which `Decimal("10.50")` is the number 10.50."""
    return _encode(value).decode()


def members(given: object, field: str) -> list[tuple[object, object]]:
    """The members of an object. If it is JSON text, each value stays the publisher's own bytes."""
    if isinstance(given, Mapping):
        return list(given.items())
    with refusing_bad_json(field):
        if isinstance(given, str | bytes | msgspec.Raw):
            raw = _as_json(given)
            # Parsed in full as well, because msgspec lets the last of two equal keys win.
            if isinstance(_decoder.decode(raw.decode()), dict):
                return list(msgspec.json.decode(raw, type=dict[str, msgspec.Raw]).items())
        raise Invalid("must be a JSON object.")


def parse(raw: bytes) -> Any:
    """Parse JSON that every receiver will read the same way. Fractions become Decimals."""
    value = _decoder.decode(raw.decode())
    # Only JSON with this many brackets can be too deep, and counting them is much cheaper than
    # walking it.
    if raw.count(b"{") + raw.count(b"[") > MAX_DEPTH:
        _check_values(value)
    if b"\\" in raw and b"\\u" in raw:  # One byte is much quicker to look for than two.
        _encode(value)  # Refuses half a surrogate pair, which many receivers cannot parse.
    return value


@contextmanager
def refusing_bad_json(field: str) -> Iterator[None]:
    """Turn each way that reading JSON can fail into a refusal of `field`."""
    try:
        yield
    except Refusal as refusal:
        raise refusal.within(field) from None
    except RecursionError:
        raise Invalid(TOO_DEEP, field) from None
    except UnicodeEncodeError:
        raise Invalid("holds a lone surrogate; send whole Unicode characters.", field) from None
    except UnicodeDecodeError as error:
        raise Invalid(f"is not UTF-8, at byte {error.start}.", field) from None
    except ArithmeticError:
        raise Invalid("holds a number whose exponent is out of range.", field) from None
    except (ValueError, TypeError) as error:
        raise Invalid(f"is not valid JSON: {error}.", field) from None


def same_value(one: object, other: object) -> bool:
    """Equality as JSON values: key order and spelling are ignored, but true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_value(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_value, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def canonical(value: object) -> bytes:
    """Parsed JSON, spelt alike wherever `same_value` holds. Stored digests are of these bytes."""
    return _encode_canonically(value)


def _shortest(number: Decimal) -> msgspec.Raw:
    # Not `normalize`, which rounds to 28 digits.
    negative, digits, exponent = number.as_tuple()
    if not (kept := "".join(map(str, digits)).rstrip("0")):
        return msgspec.Raw(b"0")
    power = int(exponent) + len(digits) - len(kept)
    end = "0" * power if 0 <= power <= _MOST_ZEROS else f"e{power}"
    return msgspec.Raw(f"{'-' * negative}{kept}{end}".encode())


def _as_json(data: object) -> bytes:
    if isinstance(data, str | bytes | msgspec.Raw):
        raw = data.encode() if isinstance(data, str) else bytes(data)
        return raw.removeprefix(codecs.BOM_UTF8).strip()
    _check_values(data)
    return _encode(data)


def _is_plain(members: dict[Any, Any], depth: int = 1) -> bool:
    """Whether encoding and parsing it would give the same values, so that `read` can skip that."""
    for key, value in members.items():
        kind = type(value)
        nested = kind is dict and depth < MAX_DEPTH and _is_plain(value, depth + 1)
        if type(key) is not str or not (nested or kind in _PLAIN):
            return False
    return True


def _check_values(value: object, depth: int = 1) -> None:
    if isinstance(value, _CONTAINERS):
        if depth > MAX_DEPTH:
            raise Invalid(TOO_DEEP)
        for member in value.values() if isinstance(value, Mapping) else value:
            if not isinstance(member, str | int):
                _check_values(member, depth + 1)
    elif isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        _refuse_constant(str(Decimal(value)))  # The encoder would turn it into null.


def _as_builtin(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return "".join(value)  # Unlike `str`, this never hands the subclass back.
    raise Invalid(f"holds a Python {type(value).__name__}, which JSON cannot carry.")


def _refuse_constant(name: str) -> NoReturn:
    raise Invalid(f"holds {name}, which JSON cannot carry.")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers disagree on which of two values wins, so a receiver might not see the one we checked.
    members = dict(pairs)
    if len(members) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise Invalid(f"repeats the key {key[:80]!r}.")
            seen.add(key)
    return members


_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_builtin).encode
_encode_canonically = msgspec.json.Encoder(order="sorted", decimal_format=_shortest).encode
_decoder = json.JSONDecoder(
    parse_float=Decimal, parse_constant=_refuse_constant, object_pairs_hook=_unique_keys
)
