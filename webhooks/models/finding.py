from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from webhooks.contract.refusals import NotFound

Row = TypeVar("Row", bound=Model)


def by_id(rows: QuerySet[Row], id: UUID | str, noun: str, field: str = "") -> Row:
    """Raises `NotFound` if none of these rows has the id. `field` is the input that gave it."""
    if found := rows.filter(pk=id):
        return found[0]
    raise NotFound(f"There is no {noun} {repr(id) if isinstance(id, str) else id}.", field)
