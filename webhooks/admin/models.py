"""Models with no table of their own, which exist to give admin a page and some permissions."""

from django.db import models

from webhooks.models import Delivery


class DeadLetter(Delivery):
    class Meta:
        proxy = True
        default_permissions = ("view",)


class Ability(models.Model):  # noqa: DJ008 - it has no instances
    class Meta:
        managed = False
        default_permissions = ()
        permissions = (
            ("view_payloads", "Can see payloads and responses"),
            ("resend", "Can retry, redeliver, recover and replay dead letters"),
            ("manage_endpoints", "Can ping, disable and enable endpoints"),
            ("export", "Can export lists as CSV"),
            ("replay_rejected", "Can replay rejected publishes"),
            ("revoke_keys", "Can revoke API keys"),
            ("erase", "Can export and erase a merchant's data"),
            ("admit_merchants", "Can create merchants, their keys and portal links"),
        )
