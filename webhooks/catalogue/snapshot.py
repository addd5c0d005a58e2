"""The catalogue as it was read from the database at one moment, ready to check events."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Self

import jsonschema_rs
import msgspec
from django.utils import timezone

from merchants.models import PLATFORM
from webhooks import sql
from webhooks.catalogue import operational_types
from webhooks.contract import event_filters, schema_fields
from webhooks.contract.refusals import Invalid
from webhooks.models import Endpoint, EventType

# How many of the known types the error for an unknown one names.
NAMES_LISTED = 50


@dataclass(frozen=True, eq=False)
class Schema:
    """One version of a type, ready to check data."""

    version: int
    validator: jsonschema_rs.Validator
    fields: schema_fields.Field
    integers: tuple[str, ...]

    def check(self, data: dict[str, Any], name: str = "data") -> None:
        try:
            self.validator.validate(data)
        except jsonschema_rs.ValidationError as error:
            raise refusal(error, name) from None
        except ValueError as error:
            raise Invalid(f"cannot be checked: {error}.", name) from None
        # JSON Schema calls 10.00 an integer, but as an amount it almost surely means major units.
        for member in self.integers:
            if not isinstance(data.get(member, 0), int):
                reason = "must be written as a whole number, such as 1000."
                raise Invalid(reason, f"{name}.{member}")


@dataclass(slots=True)
class CataloguedType:
    """A type's versions, lowest first."""

    name: str
    # Its lowest version, which is what plain `data` means.
    first: int
    schemas: dict[int, Schema] = field(default_factory=dict)
    drafts: set[int] = field(default_factory=set)
    # The versions that an endpoint can be on, which are neither drafts nor past their sunset.
    live: list[int] = field(default_factory=list)
    lookup_fields: dict[int, list[str]] = field(default_factory=dict)
    # The row ids of the versions in which no event has been published yet.
    unpublished: dict[int, int] = field(default_factory=dict)

    def schema(self, version: int, field: str) -> Schema:
        if version not in self.schemas:
            known = ", ".join(map(str, self.schemas))
            raise Invalid(f"{self.name} has no version {version}. It has {known}.", field)
        return self.schemas[version]

    def resolve(self, pin: int | None) -> int:
        """The version that an endpoint is on. A sunset moves it at once, whatever is stored.

        One with no pin subscribed before the type existed, so it is on the first version.
        """
        version = pin or self.first
        return version if version in self.live or not self.live else self.live[0]

    def nearest(self, wanted: int, supplied: Iterable[int]) -> int | None:
        """The wanted version if it was supplied, or else the newest lower one. Never a draft."""
        return max((v for v in supplied if v <= wanted and v not in self.drafts), default=None)


class _Row(msgspec.Struct):
    id: int
    name: str
    version: int
    live: bool
    sunset_at: datetime | None
    checks_formats: bool
    schema: str
    lookup_fields: str
    published: bool | None


class _Name(msgspec.Struct):
    name: str


class Catalogue:
    """Reads each type when it is first asked for, so its cost does not grow with the catalogue.

    Every merchant has the same one. The platform's own account has the operational types instead,
    and both kinds at an endpoint with `children`.
    """

    def __init__(self, merchant_id: str = "", children: bool = False) -> None:
        self.operational = merchant_id == PLATFORM
        self._has_merchants_types = children or not self.operational
        self._types: dict[str, CataloguedType | None] = {}

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        return cls(endpoint.merchant_id, endpoint.children)

    @cached_property
    def names(self) -> list[str]:
        stored = EventType.objects.all() if self._has_merchants_types else EventType.objects.none()
        operational = operational_types.BY_NAME if self.operational else {}
        return sorted({*stored.values_list("name", flat=True), *operational})

    def version(self, name: str, number: int) -> EventType:
        """The whole row of a version that is known to exist."""
        if self.operational and name in operational_types.BY_NAME:
            return operational_types.BY_NAME[name]
        return EventType.objects.get(name=name, version=number)

    def load(self, names: Iterable[str]) -> None:
        """Read these types in one statement."""
        unread = {name for name in names if name not in self._types}
        found: dict[str, CataloguedType] = {}
        for row in self._rows(unread):
            catalogued = found.setdefault(row.name, CataloguedType(row.name, row.version))
            catalogued.schemas[row.version] = compile_schema(
                row.version, row.schema, row.checks_formats
            )
            catalogued.lookup_fields[row.version] = json.loads(row.lookup_fields)
            if not row.published:
                catalogued.unpublished[row.version] = row.id
            if not row.live:
                catalogued.drafts.add(row.version)
            elif row.sunset_at is None or row.sunset_at > timezone.now():
                catalogued.live.append(row.version)
        self._types |= {name: found.get(name) for name in unread}

    def type(self, name: str, field: str = "type") -> CataloguedType:
        if name not in self._types and name.isprintable():
            self.load([name])
        if catalogued := self._types.get(name):
            return catalogued
        raise self._unknown(name, field)

    def schema(self, name: str, field: str = "type") -> Schema:
        """The type's first version, which is what plain `data` means."""
        catalogued = self.type(name, field)
        return catalogued.schemas[catalogued.first]

    def matching(self, patterns: list[str]) -> list[CataloguedType]:
        names = [name for name in self.names if event_filters.matches(patterns, name)]
        self.load(names)
        return [self.type(name) for name in names]

    def has_match(self, pattern: str) -> bool:
        return any(event_filters.matches([pattern], name) for name in self.names)

    def check_pattern(self, pattern: str) -> None:
        """Refuse a subscription that matches nothing, since it is almost always a typing slip."""
        if not self.has_match(pattern):
            raise self._unknown(pattern, "events")

    def _rows(self, names: set[str]) -> list[_Row]:
        stored = [*map(_Name, names)] if self._has_merchants_types else []
        return sql.fetch("catalogue/types", _Row, stored) + [
            _Row(0, name, 1, True, None, True, json.dumps(each.schema), "[]", True)
            for name, each in operational_types.BY_NAME.items()
            if self.operational and name in names
        ]

    def _unknown(self, name: str, field: str) -> Invalid:
        known = ", ".join(self.names[:NAMES_LISTED]) + " and more" * (
            len(self.names) > NAMES_LISTED
        )
        return Invalid(f"{name!r} is not in the catalogue, which has {known}.", field)


@lru_cache(maxsize=32_768)
def compile_schema(version: int, schema_text: str, checks_formats: bool) -> Schema:
    schema = json.loads(schema_text)
    # None leaves it to the schema's draft: drafts 6 and 7 check formats, and later ones do not.
    formats = True if checks_formats else None
    # The mask keeps payment data out of error messages, which get logged by their callers.
    validator = jsonschema_rs.validator_for(
        schema, validate_formats=formats, mask="the value", offline=True
    )
    fields = schema_fields.describe(schema)
    integers = tuple(name for name, rule in fields.members.items() if rule.types == {"integer"})
    return Schema(version, validator, fields, integers)


def refusal(error: jsonschema_rs.ValidationError, name: str) -> Invalid:
    path = [name, *map(str, error.instance_path)]
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return Invalid("is required.", ".".join([*path, error.kind.property]))
    return Invalid(f"{error.message.removeprefix('the value ')}.", ".".join(path))
