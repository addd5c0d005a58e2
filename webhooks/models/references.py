from typing import Any

from django.db import models


def unchecked(to: type[models.Model], related_name: str) -> "models.ForeignKey[Any, Any]":
    """A foreign key from a busy table to a merchant or an endpoint, with no constraint or index.

    Checking a constraint locks the row that is referred to, so every publisher and dispatcher would
    wait on the same few rows. Those rows are never deleted, so the constraint could never fail.
    """
    return models.ForeignKey(
        to, models.PROTECT, related_name=related_name, db_constraint=False, db_index=False
    )
