"""Reading an event that we keep without having accepted it, so that erasure can find it.

It was refused or never checked, so any of its fields can be missing, misspelt or misplaced.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

from webhooks.contract import payloads, typed_input
from webhooks.contract.refusals import Refusal

# The fields that hold something other than a merchant's id or an idempotency key.
_OTHER_FIELDS = ("type", "data", "versions", "subject", "time", "id", "test", "external_id")
# Matches the names `merchant_id`, `merchantId` and `merchnat` alike.
_MERCHANT_NAME = re.compile("merch", re.IGNORECASE)
# Finds such a field's value in text that is not JSON: YAML, or JSON that was cut short or quoted.
_MERCHANT_IN_TEXT = re.compile(
    r"""merch\w{0,20}\\?["']?\s{0,9}[:=]\s{0,9}(?:\\?["']([^"'\\]{1,255})|([^\s,}&]{1,255}))""",
    re.IGNORECASE,
)


class RefusedEvent:
    """The payload of a rejected publish."""

    def __init__(self, payload: str) -> None:
        try:
            self._value = json.loads(payload, parse_float=Decimal)
        except (ValueError, ArithmeticError, RecursionError):
            self._value = payload
        self._fields: dict[str, Any] = self._value if isinstance(self._value, dict) else {}

    @property
    def merchants(self) -> list[str]:
        """The ids that it may have meant as its merchant's."""
        if named := _ids([self._fields.get("merchant")]):
            return named
        if named := _ids(v for name, v in self._fields.items() if _MERCHANT_NAME.search(name)):
            return named
        if isinstance(self._value, str):
            return _ids(map("".join, _MERCHANT_IN_TEXT.findall(self._value)))
        # A task that was wrongly given positional arguments has its merchant first.
        arguments = self._fields.get("args")
        first = arguments[:1] if isinstance(arguments, list) else []
        return _ids([*self._unknown_fields(), *first]) + merchants_in(self._value)

    @property
    def keys(self) -> list[str]:
        """What it may have meant as its idempotency key."""
        return _ids([self._fields.get("idempotency_key"), *self._unknown_fields()])

    @property
    def id(self) -> UUID | None:
        with suppress(Refusal):
            return typed_input.uuid(self._fields.get("id"), "id")
        return None

    @property
    def test(self) -> bool:
        return self._fields.get("test") is True

    def has_data(self, data: object) -> bool:
        """Whether it holds this `data` anywhere, as an object or as JSON text."""
        for value in _walk(self._value):
            is_json = isinstance(value, str) and value.lstrip().startswith("{")
            with suppress(Refusal):
                if payloads.same_value(payloads.read(value).value if is_json else value, data):
                    return True
        return False

    def _unknown_fields(self) -> Iterator[object]:
        for name, value in self._fields.items():
            if name not in (*_OTHER_FIELDS, "merchant", "idempotency_key"):
                yield value


def merchants_in(event: object) -> list[str]:
    """The values of the fields, at any depth, that are named like a merchant. Outermost first."""
    objects = (value for value in _walk(event) if isinstance(value, dict))
    named = (v for each in objects for name, v in each.items() if _MERCHANT_NAME.search(name))
    return _ids(value.get("id") if isinstance(value, dict) else value for value in named)


def _walk(outermost: object) -> list[object]:
    """The value and everything in it, level by level."""
    values = [outermost]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
    return values


def _ids(values: Iterable[object]) -> list[str]:
    """Those that could be an id, each once, as publishing would read them."""
    ids = {}
    for value in values:
        with suppress(Refusal):
            ids[typed_input.optional_line(value, "")] = True
    return [id for id in ids if id]
