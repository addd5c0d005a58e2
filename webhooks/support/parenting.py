"""Giving a merchant a parent, or taking it away. `subscriptions.parents` says what follows."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from merchants import accounts, audit
from merchants.models import PLATFORM, Merchant
from webhooks import formats
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.deliveries import former_parents
from webhooks.models import FormerParent, JobLock, finding


@transaction.atomic
def create(actor: audit.Actor, *, parent: str | None = None, **values: Any) -> Merchant:
    """`accounts.create`, for a merchant that may have a parent."""
    merchant = accounts.create(actor, **values)
    if parent is not None:
        set_parent(actor, merchant, parent)
    return merchant


@transaction.atomic
def update(actor: audit.Actor, merchant: Merchant, **values: Any) -> Merchant:
    """`accounts.update`, for a change that may include `parent`."""
    if "parent" in values:
        set_parent(actor, merchant, values.pop("parent"))
    return accounts.update(actor, merchant, **values)


def lock() -> None:
    """Take it before a merchant's row. Two changes at once could otherwise make a grandchild."""
    JobLock.objects.select_for_update().get_or_create(job="parents")


@transaction.atomic
def set_parent(actor: audit.Actor, merchant: Merchant, parent_id: str | None) -> None:
    """What was waiting for its former parent is cancelled. Doing it again changes nothing."""
    lock()
    former_id = finding.by_id(Merchant.objects.existing(), merchant.id, "merchant").parent_id
    if parent_id != former_id:
        if parent_id is not None:
            _check(merchant, parent_id)
        Merchant.objects.filter(id=merchant.id).update(parent=parent_id)
        _log(actor, merchant.id, former_id, parent_id)
        if former_id:
            FormerParent.objects.create(child=merchant, parent_id=former_id)
            former_parents.cancel_waiting(former_id)
    merchant.parent_id = parent_id


def release_children(actor: audit.Actor, parent: Merchant) -> None:
    """For a parent that is being deleted, under `lock`. Deleting its endpoints cancels the rest."""
    ids, now = list(parent.children.values_list("id", flat=True)), timezone.now()
    parent.children.update(parent=None)
    FormerParent.objects.bulk_create(
        FormerParent(child_id=id, parent=parent, cleared_at=now) for id in ids
    )
    for id in ids:
        _log(actor, id, parent.id, None)


def _check(merchant: Merchant, parent_id: str) -> None:
    formats.require_newest("A parent", "parent")
    if parent_id == PLATFORM:
        raise Invalid(f"need not be {PLATFORM}, which is a parent of every merchant.", "parent")
    if parent_id == merchant.id:
        raise Invalid("cannot be the merchant itself.", "parent")
    parent = Merchant.objects.existing().filter(id=parent_id).first()
    if parent is None:
        raise Invalid(f"There is no merchant {parent_id!r}. Create it first.", "parent")
    if parent.parent_id:
        reason = f"is itself a child of {parent.parent_id!r}, and parents go one level deep."
        raise Conflict(reason, "parent")
    if merchant.children.exists():
        reason = "cannot be set on a merchant that has children, since parents go one level deep."
        raise Conflict(reason, "parent")


def _log(actor: audit.Actor, child_id: str, former_id: str | None, parent_id: str | None) -> None:
    change = {"from": former_id, "to": parent_id}
    audit.record(actor, "merchant.parent_changed", child_id, child_id, parent=change)
