"""A version's example, altered where it has to be to pass an endpoint's filters."""

import copy
from typing import Any

from webhooks.catalogue import Schema
from webhooks.contract import payloads, predicates
from webhooks.contract.field_paths import ITEMS, Path
from webhooks.contract.field_values import Values
from webhooks.contract.predicates import Predicate
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.contract.schema_fields import Field
from webhooks.models import Endpoint, EventType
from webhooks.subscriptions import content_filters

_STEPS = {"gt": 1, "gte": 0, "lt": -1, "lte": 0}


def data_for(endpoint: Endpoint, type_version: EventType, schema: Schema) -> dict[str, Any]:
    """The example, changed to pass the filters: one that takes only dollars gets no euros."""
    data: dict[str, Any] = copy.deepcopy(type_version.example)
    applying = content_filters.applying(content_filters.of(endpoint), type_version.name, schema)
    # Those that name a value go last, since that value can satisfy the others too.
    for predicate in sorted(applying, key=lambda predicate: predicate.op in ("eq", "in")):
        if not predicate.holds(Values([data])):
            _satisfy(predicate, data, schema)
    if failed := content_filters.first_failing(applying, Values([data])):
        raise Conflict(
            f"No sample of {type_version} could be made that passes the filter “{failed}”."
        )
    return data


def _satisfy(predicate: Predicate, data: dict[str, Any], schema: Schema) -> None:
    """Set the field to the first value that both the predicate and the schema accept, if any."""
    for value in _candidates(predicate, schema.fields.find(predicate.path) or Field()):
        changed = _with(data, predicate.path, value)
        try:
            schema.check(changed)
        except Invalid:
            continue
        if predicate.holds(Values([changed])):
            data.clear()
            data.update(changed)
            return


def _with(parent: Any, path: Path, value: object) -> Any:
    """A copy with the value set, in every item of any list on the way. None removes it."""
    if not path:
        return value
    if path[0] == ITEMS:
        items = parent if isinstance(parent, list) and parent else [None]
        return [new for item in items if (new := _with(item, path[1:], value)) is not None]
    members = dict(parent) if isinstance(parent, dict) else {}
    members[path[0]] = _with(members.get(path[0]), path[1:], value)
    if members[path[0]] is None:
        del members[path[0]]
    return members


def _candidates(predicate: Predicate, field: Field) -> list[object]:
    if predicate.op in ("eq", "in"):
        return [content_filters.as_typed(value, field) for value in predicate.values]
    if predicate.op in predicates.ORDERINGS:
        return [payloads.parse(str(predicate.value).encode()) + _STEPS[predicate.op]]
    # XTS is the currency code that ISO 4217 reserves for testing.
    return [None, "sample", "XTS", 1, 2, True, False, {}, []]
