"""Conditions on an event's `data`."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from webhooks.contract import event_filters, field_paths, payloads, typed_input
from webhooks.contract.field_paths import Path, path_of
from webhooks.contract.field_values import NUMERAL, Values
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.contract.schema_fields import Field

MOST = 10
MOST_VALUES = 200
MOST_STEPS = 8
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
        return all(kinds & field.types for kinds in self._value_kinds)

    def holds(self, data: Values) -> bool:
        """A field that is null counts as absent, and equals nothing.

        In a list, any item can satisfy it, but `ne`, `not_in` and `absent` must hold for them all.
        Lists that are too long pass, since an unwanted event does less harm than a lost one.
        """
        if (found := data.at(self.path)) is None:
            return True
        return self._matches_any(found) != (self.op in _NEGATIONS)

    def _matches_any(self, found: Values) -> bool:
        if self.op in WITHOUT_A_VALUE:
            return found.present
        if self.op in ORDERINGS:
            limit = Decimal(str(self.value))
            return any(ORDERINGS[self.op](bound, limit) for bound in found.bounds)
        return not self._keys.isdisjoint(found.keys)

    @cached_property
    def _keys(self) -> set[str]:
        return Values(self.values).keys

    @cached_property
    def _value_kinds(self) -> set[frozenset[str]]:
        return {frozenset(_kinds(value)) for value in self.values}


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
    if isinstance(value, float) or (isinstance(value, str) and NUMERAL.fullmatch(value)):
        return Decimal(str(value))
    return None


def _kinds(value: Scalar) -> set[str]:
    if as_number(value) is not None:
        return {"integer", "string"}
    if str(value).casefold() in ("true", "false"):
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
            raise Invalid("must be left out, since this comparison takes none.", "value")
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
