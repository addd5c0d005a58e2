"""Finding events by an order, a payment, a subject or a look-up field.

The indexes hold these in lower case, so that a search finds an id in whatever case it is typed.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import In

from webhooks import sql
from webhooks.contract.refusals import TooLarge
from webhooks.models import Event, Lookup
from webhooks.models.event import REFERENCES

# How many rows one statement of a search reads.
_ROWS_READ = 1000
# How many such statements a search may take for each kind of reference.
_MOST_READS = 50

Row = TypeVar("Row", bound=Model)


def in_any_case(column: str, values: Collection[str]) -> In:
    # Both databases lower only the ASCII letters of these columns.
    return In(Lower(column), sorted({value.encode().lower().decode() for value in values}))


def exactly(rows: QuerySet[Row], **equal: object) -> QuerySet[Row]:
    """`rows.filter(**equal)`, with the further conditions that let it use the indexes."""
    indexed = equal.keys() & {*REFERENCES, "value"}
    return rows.filter(*(in_any_case(name, [str(equal[name])]) for name in indexed), **equal)


def event_ids(
    terms: Collection[str], ids: Collection[UUID], merchant_id: str | None
) -> QuerySet[Any, Any]:
    """A subquery for the events that have one of the terms as a reference, or one of the ids."""
    owners = None if merchant_id is None else [merchant_id]
    named = (rows.values(id) for rows, _, id in _having(terms, owners))
    return Event.objects.filter(id__in=ids).values("id").union(*named, all=True)


def newest(
    terms: Collection[str], merchant_ids: Collection[str] | None, most: int
) -> list[tuple[str, UUID, str]]:
    """The reference, id and merchant of up to `most` events for each term and kind of reference."""
    found: list[tuple[str, UUID, str]] = []
    with sql.indexed_read():
        for rows, column, id in _having(terms, merchant_ids):
            # Each is in its index's order, so the planner has no reason to read a merchant's list.
            newest_first = ["-accepted_at"] if rows.model is Event else []
            ordered = rows.order_by(Lower(column).desc(), *newest_first)
            found += _of_each_term(ordered, column, id, most)
    return found


def _having(
    terms: Collection[str], merchant_ids: Collection[str] | None
) -> Iterator[tuple[QuerySet[Any], str, str]]:
    """For each kind of reference: its rows, and the columns with it and with the event's id."""
    owned = {} if merchant_ids is None else {"merchant__in": list(merchant_ids)}
    for name in REFERENCES:
        present = {f"{name}__isnull": False}
        yield Event.objects.filter(in_any_case(name, terms), **owned, **present), name, "id"
    yield Lookup.objects.filter(in_any_case("value", terms), **owned), "value", "event"


def _of_each_term(
    rows: QuerySet[Any], column: str, id: str, most: int
) -> Iterator[tuple[str, UUID, str]]:
    """Read on past a term that many events have, so that it cannot crowd out the others."""
    taken: Counter[str] = Counter()
    seen = set()
    rest = rows.annotate(term=Lower(column)).values_list("term", column, id, "merchant")
    for _ in range(_MOST_READS):
        page = list(rest[:_ROWS_READ])
        for term, *row in page:
            if taken[term] < most and (term, row[1]) not in seen:
                taken[term] += 1
                seen.add((term, row[1]))
                yield row[0], row[1], row[2]
        if len(page) < _ROWS_READ:
            return
        last = page[-1][0]
        rest = rest.filter(term__lt=last) if taken[last] >= most else rest.filter(term__lte=last)
    raise TooLarge("Too many events match. Paste only the part with the id.")
