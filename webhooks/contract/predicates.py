"""Conditions on an event's `data`. Each takes a bounded time."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from webhooks.contract import event_filters, field_paths, payloads, typed_input
from webhooks.contract.field_paths import ITEMS, Path, path_of
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.contract.schema_fields import Field

MOST = 10
MOST_VALUES = 200
MOST_STEPS = 8
# Reading longer lists would let one merchant's filters hold up everyone's publishing.
MOST_ITEMS = 1000
MAX_NUMBER = 10**20

OPERATORS = {
    "eq": "is",
    "ne": "is not",
    "in": "is one of",
    "not_in": "is none of",
    "gt": "is above",
    "gte": "is at least",
    "lt": "is below",
    "lte": "is at most",
    "present": "is present",
    "absent": "is absent",
}
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
WITH_A_LIST = ("in", "not_in")
WITHOUT_A_VALUE = ("present", "absent")

_NEGATIONS = ("ne", "not_in", "absent")
_MEMBERS = ("field", "op", "value", "type")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,20})?")
_VALUES_SHOWN = 8

Scalar = str | int | Decimal | bool


@dataclass(frozen=True)
class Predicate:
    field: str
    op: str
    value: Any = None
    # If set, the predicate applies only to this event type or family of types.
    type: str | None = None

    def __str__(self) -> str:
        shown = [payloads.spell(value) for value in self.values[:_VALUES_SHOWN]]
        if (more := len(self.values) - _VALUES_SHOWN) > 0:
            shown.append(f"{more} more")
        return f"{self.field} {OPERATORS[self.op]} {', '.join(shown)}".strip()

    @cached_property
    def path(self) -> Path:
        return path_of(self.field)

    @cached_property
    def values(self) -> list[Scalar]:
        if self.op in WITHOUT_A_VALUE:
            return []
        return list(self.value) if self.op in WITH_A_LIST else [self.value]

    def stored(self) -> dict[str, Any]:
        return {name: value for name in _MEMBERS if (value := getattr(self, name)) is not None}

    def covers(self, event_type: str) -> bool:
        return self.type is None or event_filters.matches([self.type], event_type)

    def judges(self, event_type: str, schema: Field) -> bool:
        """Whether it applies to events of this type that have these fields."""
        field = schema.find(self.path)
        return self.covers(event_type) and field is not None and self.suits(field)

    def suits(self, field: Field) -> bool:
        """Whether a field of this kind could be compared with the values at all."""
        if self.op in ORDERINGS:
            return "integer" in field.types
        return all(_kinds(value) & field.types for value in self.values)

    def holds(self, data: Mapping[str, Any]) -> bool:
        """A field that is null counts as absent, and equals nothing.

        In a list, any item can satisfy it, but `ne`, `not_in` and `absent` must hold for them all.
        Lists that are too long pass, since an unwanted event does less harm than a lost one.
        """
        if (found := self._values_in(data)) is None:
            return True
        return any(map(self._matches, found)) != (self.op in _NEGATIONS)

    def _values_in(self, data: Mapping[str, Any]) -> list[Any] | None:
        found: list[Any] = [data]
        items = 0
        for name in self.path:
            if name != ITEMS:
                found = [each.get(name) for each in found if isinstance(each, Mapping)]
                continue
            lists = [each for each in found if isinstance(each, list)]
            if (items := items + sum(map(len, lists))) > MOST_ITEMS:
                return None
            found = [item for each in lists for item in each]
        return found

    def _matches(self, value: object) -> bool:
        if self.op in WITHOUT_A_VALUE:
            return value is not None
        if self.op in ORDERINGS:
            number = as_number(value)
            return number is not None and ORDERINGS[self.op](number, Decimal(str(self.value)))
        return _key(value) in self._keys

    @cached_property
    def _keys(self) -> frozenset[object]:
        return frozenset(map(_key, self.values))


def read(given: object) -> list[Predicate]:
    """Check the form of a list of predicates. What they mean is checked against a schema."""
    if not isinstance(given, list):
        raise Invalid("must be a list of predicates.", "filters")
    if len(given) > MOST:
        raise Invalid(f"has {len(given):,} predicates; the limit is {MOST}.", "filters")
    found = []
    for index, one in enumerate(given):
        try:
            found.append(_read_one(one))
        except Refusal as refusal:
            raise refusal.within(f"filters[{index}]") from None
    return found


def as_number(value: object) -> int | Decimal | None:
    """The value as a number, or None. Text counts, since metadata often holds numbers as text."""
    if isinstance(value, bool):
        return None
    if isinstance(value, int | Decimal):
        return value
    if isinstance(value, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None


def _key(value: object) -> object:
    """The form in which values are compared. Case is ignored, so `eur` equals `EUR`."""
    if (number := as_number(value)) is not None:
        return number
    return str(value).casefold() if isinstance(value, str | bool) else None


def _kinds(value: Scalar) -> set[str]:
    if as_number(value) is not None:
        return {"integer", "string"}
    if _key(value) in ("true", "false"):
        return {"boolean", "string"} if isinstance(value, str) else {"boolean"}
    return {"string"}


def _read_one(given: object) -> Predicate:
    if not isinstance(given, Mapping):
        raise Invalid('must be an object, such as {"field": "amount", "op": "gt", "value": 1000}.')
    for name in given.keys() - set(_MEMBERS):
        raise Invalid(f"has {str(name)[:80]!r}, but a predicate takes {', '.join(_MEMBERS)}.")
    for name in ("field", "op"):
        if typed_input.is_blank(given.get(name)):
            raise Invalid("is required.", name)
    field = field_paths.tidy(given["field"], "field")
    if not all(steps := path_of(field)) or len(steps) > MOST_STEPS:
        raise Invalid(f"must be up to {MOST_STEPS} names joined by dots.", "field")
    op = typed_input.line(given["op"], "op").lower()
    if op not in OPERATORS:
        raise Invalid(f"must be one of {', '.join(OPERATORS)}.", "op")
    scope = given.get("type")
    scope = None if typed_input.is_blank(scope) else typed_input.line(scope, "type")
    return Predicate(field, op, _read_value(op, given.get("value")), scope)


def _read_value(op: str, value: object) -> object:
    if op in WITHOUT_A_VALUE:
        if not typed_input.is_blank(value):
            raise Invalid(f"must be left out, since {op} takes none.", "value")
        return None
    if op in WITH_A_LIST:
        if not isinstance(value, list) or not 1 <= len(value) <= MOST_VALUES:
            raise Invalid(f"must be a list of 1 to {MOST_VALUES} values.", "value")
        return [_scalar(member) for member in value]
    single = _scalar(value)
    if op in ORDERINGS and as_number(single) is None:
        raise Invalid("must be a number, such as 1000.", "value")
    return single


def _scalar(value: object) -> Scalar:
    if isinstance(value, str) and not typed_input.is_blank(value):
        return typed_input.line(value, "value")
    if not isinstance(value, int | float | Decimal):
        raise Invalid("must be text, a number, true or false.", "value")
    if not -MAX_NUMBER < value < MAX_NUMBER:
        raise Invalid("is too large a number.", "value")
    if isinstance(value, float | Decimal):
        # Clients read the fractions in our answers as floats.
        if Decimal(str(float(value))) != Decimal(str(value)):
            raise Invalid("has more than 15 digits. Round it.", "value")
        return Decimal(str(value))
    return value
