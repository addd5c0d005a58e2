"""An endpoint's predicates: checking them when they are saved, and applying them to data.

A predicate judges only the versions whose schema has its field. So one on `failure_code` lets
captured payments through, and no new type can make a filter drop events unnoticed.

Filters are written for the versions stored in the endpoint's pins. An event is never sent in
another version that one of them cannot judge. If a sunset moves the endpoint to such a version,
that filter has lapsed: the old pin stays stored, and the type is held, until filters are saved.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from webhooks import catalogue, formats
from webhooks.catalogue import Catalogue, CataloguedType, Schema
from webhooks.contract import field_paths, payloads, predicates, schema_fields
from webhooks.contract.field_values import Values
from webhooks.contract.predicates import Predicate, Scalar
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.models import Endpoint
from webhooks.subscriptions import pins


def of(endpoint: Endpoint) -> list[Predicate]:
    return [Predicate(**stored) for stored in endpoint.filters]


def applying(filters: Iterable[Predicate], event_type: str, schema: Schema) -> list[Predicate]:
    return [predicate for predicate in filters if predicate.judges(event_type, schema.fields)]


def first_failing(among: Iterable[Predicate], data: Values) -> Predicate | None:
    return next((predicate for predicate in among if not predicate.holds(data)), None)


def check(given: object, endpoint: Endpoint, types: Catalogue) -> list[dict[str, Any]]:
    """The filters as they are stored, if they fit the versions that the endpoint is on."""
    schemas = {name: types.type(name).schemas[n] for name, n in pins.of(endpoint, types).items()}
    checked = []
    for index, predicate in enumerate(predicates.read(given)):
        try:
            fitted = _fitted(predicate, schemas)
            if field_paths.has_quoted_key(fitted.field):
                formats.require_newest("A key in quotes", "field")
            checked.append(fitted.stored())
        except Refusal as refusal:
            raise refusal.within(f"filters[{index}]") from None
    return checked


def unfit(
    filters: Iterable[Predicate], catalogued: CataloguedType, pin: int, version: int
) -> list[Predicate]:
    """The predicates that judge the pinned version, and cannot judge this other one."""
    if version == pin:
        return []
    written = applying(filters, catalogued.name, catalogued.schemas[pin])
    return [p for p in written if not p.judges(catalogued.name, catalogued.schemas[version].fields)]


def lapsed(endpoint: Endpoint, types: Catalogue | None = None) -> dict[str, list[Predicate]]:
    """The types that are held for it since a sunset, each with the predicates that are why."""
    if not endpoint.filters:
        return {}
    filters = of(endpoint)
    found = {
        catalogued.name: unfit(
            filters,
            catalogued,
            pins.stored(endpoint, catalogued),
            pins.version(endpoint, catalogued),
        )
        for catalogued in (types or Catalogue.of(endpoint)).matching(endpoint.events)
    }
    return {name: predicates for name, predicates in found.items() if predicates}


def _fitted(predicate: Predicate, subscribed: dict[str, Schema]) -> Predicate:
    schemas = {name: schema for name, schema in subscribed.items() if predicate.covers(name)}
    if not schemas:
        raise Invalid(f"must be among the endpoint's types: {', '.join(subscribed)}.", "type")
    if not any("data" in schema.fields.members for schema in schemas.values()):
        predicate = replace(predicate, field=re.sub(r'^data(\.|(?=\["))', "", predicate.field))
    having = {
        name: field
        for name, schema in schemas.items()
        if (field := schema.fields.find(predicate.path))
    }
    if not having:
        paths = {path for schema in schemas.values() for path, _, _ in schema.fields.walk()}
        known = ", ".join(sorted(map(field_paths.spell, paths))[:50]) or "none"
        where = ", ".join(f"{name} v{schema.version}" for name, schema in schemas.items())
        raise Invalid(f"{predicate.field!r} is not in {where}. The fields are {known}.", "field")
    for name, field in having.items():
        about = f"{predicate.field} in {name} v{schemas[name].version}"
        if not predicate.suits(field):
            at_fault = "op" if predicate.op in predicates.ORDERINGS else "value"
            raise Invalid(f"does not suit {about}, which is {field.type_in_words}.", at_fault)
        for value in predicate.values:
            if reason := _misfit(predicate, as_typed(value, field), field, schemas[name]):
                raise Invalid(f"{payloads.spell(value)} cannot be {about}: it {reason}", "value")
    # Forms send numbers as text.
    values = predicate.values
    if values and not any("string" in field.types for field in having.values()):
        values = [as_typed(value, next(iter(having.values()))) for value in values]
        listed = predicate.op in predicates.WITH_A_LIST
        return replace(predicate, value=values if listed else values[0])
    return predicate


def as_typed(value: Scalar, field: schema_fields.Field) -> Scalar:
    """The value in the JSON type that this field would hold it in."""
    if isinstance(value, str) and "string" not in field.types:
        spelt: Scalar = payloads.parse(value.lower().encode())
        return spelt
    if predicates.as_number(value) is not None and "integer" not in field.types:
        return str(value)
    return value


def _misfit(predicate: Predicate, value: Scalar, field: schema_fields.Field, schema: Schema) -> str:
    # 49.99 or 50.00 as an amount surely means major units, and would be wrong a hundredfold.
    if isinstance(value, Decimal) and "number" not in field.types:
        return "must be a whole number. Amounts are in minor units, such as cents."
    if predicate.op in predicates.ORDERINGS:
        return ""
    data: Any = value
    for name in reversed(predicate.path):
        data = [data] if name == field_paths.ITEMS else {name: data}
    place = [0 if name == field_paths.ITEMS else name for name in predicate.path]
    for error in schema.validator.iter_errors(data):
        if list(error.instance_path) == place:
            return catalogue.refusal(error, "").reason
    return ""
