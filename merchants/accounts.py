"""Creating and changing merchants."""

from django.db import transaction

from merchants import audit
from merchants.models import PLATFORM, Merchant


class MerchantExists(Exception):
    pass


@transaction.atomic
def create(actor: audit.Actor, *, id: str, name: str, email: str, **further: object) -> Merchant:
    values = {"name": name, "email": email, **further}
    merchant, created = Merchant.objects.get_or_create(id=id, defaults=values)
    if not created:
        raise MerchantExists(id)
    audit.record(actor, "merchant.created", id, id, **values)
    return merchant


@transaction.atomic
def update(actor: audit.Actor, merchant: Merchant, **values: object) -> Merchant:
    # The lock keeps a change from putting an address back on a merchant that is being deleted.
    merchant.refresh_from_db(from_queryset=Merchant.objects.select_for_update(no_key=True))
    if merchant.deleted_at:
        return merchant
    if changed := audit.assign(merchant, values):
        merchant.save(update_fields=list(changed))
        audit.record(actor, "merchant.updated", merchant.id, merchant.id, **changed)
    return merchant


def find(id: str) -> Merchant | None:
    """A merchant, or the platform's own account, which is made when it is first needed."""
    if id == PLATFORM:
        return Merchant.objects.get_or_create(id=id, defaults={"name": "The platform"})[0]
    return Merchant.objects.existing().filter(id=id).first()
