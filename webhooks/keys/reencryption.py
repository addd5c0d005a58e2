"""Moving every sealed value to the key that now seals, while the service runs.

Each value names its key, so what is left to do is read from the data and a run can stop anywhere.
A plain value never changes, so dispatchers keep what they have opened.
"""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from webhooks.keys import data_keys, key_pairs, ring
from webhooks.keys.columns import COLUMNS, Column
from webhooks.keys.unavailable import KeyUnavailable, VaultUnavailable
from webhooks.models import DataKey

BATCH = 200
# Dispatchers look for new data keys every second, and should have one before a secret needs it.
NOTICE_SECONDS = 2


class Step(NamedTuple):
    moved: bool
    problem: str = ""


def count_by_key() -> Counter[tuple[str, str]]:
    """How many values there are, by their key's label and by what they hold."""
    return Counter(
        (ring.label_of(sealed), column.holds)
        for column in COLUMNS
        for sealed in column.rows().values_list("sealed", flat=True).iterator()
    )


def prepare() -> str:
    """Return the label of the key that everything will move to."""
    if settings.WEBHOOKS_KEY_SERVICE == "vault" and data_keys.follow_transit_key():
        time.sleep(NOTICE_SECONDS)
    label = ring.sealing_label()
    # The earlier key may have leaked with a dump, and would then open whatever its pair is given.
    if (pair := key_pairs.current()) and ring.label_of(pair.sealed) != label:
        key_pairs.replace()
    return label


def remaining(label: str) -> int:
    return sum(_elsewhere(column, label).count() for column in COLUMNS)


def move_all(label: str) -> Iterator[Step]:
    """One step for each value. One that cannot be opened is reported and left as it is."""
    for column in COLUMNS:
        rows = _elsewhere(column, label).order_by("pk")
        batch = list(rows[:BATCH])
        while batch:
            yield from (_move(column, row) for row in batch)
            batch = list(rows.filter(pk__gt=batch[-1].pk)[:BATCH])


def retire_unused_data_keys(label: str) -> None:
    """Dispatchers then stop asking Vault for them. One that is needed after all still opens."""
    needed = {label, *(found for found, _ in count_by_key())}
    ids = [each.removeprefix("vault:") for each in needed]
    DataKey.objects.filter(retired_at=None).exclude(id__in=ids).update(retired_at=timezone.now())


def _elsewhere(column: Column, label: str) -> QuerySet[Any]:
    return column.rows().exclude(sealed__startswith=f"{label}:")


@sensitive_variables()
def _move(column: Column, row: Any) -> Step:
    owner = column.owner(row)
    try:
        plain = ring.unseal(row.sealed, owner)
    except VaultUnavailable:
        raise
    except KeyUnavailable as error:
        return Step(moved=False, problem=str(error))
    # Only if it is as we read it, so that a secret erased or replaced since does not come back.
    unchanged = column.rows().filter(pk=row.pk, sealed=row.sealed)
    return Step(moved=bool(unchanged.update(sealed=ring.seal(plain, owner))))
