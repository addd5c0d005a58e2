"""Finding events by an order, a payment, a subject or a look-up field.

The indexes hold these in lower case, so that a search finds an id in whatever case it is typed.
"""

from collections.abc import Collection
from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import In

from webhooks import sql
from webhooks.models import Event, Lookup
from webhooks.models.event import REFERENCES

Row = TypeVar("Row", bound=Model)


def in_any_case(column: str, values: Collection[str]) -> In:
    # Both databases lower only the ASCII letters of these columns.
    return In(Lower(column), sorted({value.encode().lower().decode() for value in values}))


def exactly(rows: QuerySet[Row], **equal: object) -> QuerySet[Row]:
    """`rows.filter(**equal)`, with the further conditions that let it use the indexes."""
    indexed = equal.keys() & {*REFERENCES, "value"}
    return rows.filter(*(in_any_case(name, [str(equal[name])]) for name in indexed), **equal)


def event_ids(terms: Collection[str], merchant_ids: Collection[str] | None, most: int) -> set[UUID]:
    """The events that have one of the terms as a reference: up to `most` for each kind."""
    owned = {} if merchant_ids is None else {"merchant__in": merchant_ids}
    # Each is in its index's order, which leaves the planner no reason to read a merchant's list.
    queries = [
        Event.objects.filter(in_any_case(name, terms), **owned, **{f"{name}__isnull": False})
        .order_by(Lower(name).desc(), "-accepted_at")
        .values_list("id", flat=True)
        for name in REFERENCES
    ]
    lookups = Lookup.objects.filter(in_any_case("value", terms), **owned).order_by(Lower("value"))
    with sql.indexed_read():
        return {
            id for ids in (*queries, lookups.values_list("event", flat=True)) for id in ids[:most]
        }
