import logging
from collections.abc import Iterable
from typing import Any, ClassVar

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models, transaction
from django.utils import timezone

from merchants.models.merchant import Merchant

logger = logging.getLogger("audit")


class AuditEntryQuerySet(models.QuerySet["AuditEntry"]):
    def bulk_create(
        self, objs: Iterable["AuditEntry"], *args: Any, **options: Any
    ) -> list["AuditEntry"]:
        entries = super().bulk_create(objs, *args, **options)
        for entry in entries:
            transaction.on_commit(entry.log, self.db)
        return entries


class AuditEntry(models.Model):
    """Who changed or saw what, and when. Each becomes a log line once it is committed."""

    class ActorKind(models.TextChoices):
        MERCHANT = "merchant"
        PLATFORM = "platform"
        STAFF = "staff"
        SYSTEM = "system"

    created_at = models.DateTimeField(default=timezone.now)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    actor = models.TextField()
    action = models.CharField(max_length=64)
    merchant = models.ForeignKey(Merchant, models.PROTECT, null=True, related_name="+")
    target = models.CharField(max_length=255, help_text="The id of the record that changed.")
    detail = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    position = models.BigIntegerField(
        default=0, db_default=0, help_text="Its place in the API's order, or 0 until it has one."
    )

    objects: ClassVar = AuditEntryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "audit log"
        indexes = (
            # One record's history of changes.
            models.Index(fields=["target", "id"], name="audit_history"),
            models.Index(fields=["created_at"], name="audit_time"),
            # Reading from a cursor on, and finding the oldest entries that have no position.
            models.Index(fields=["position", "id"], name="audit_feed"),
        )

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"

    def save(self, **options: Any) -> None:
        is_new = self._state.adding
        super().save(**options)
        if is_new:
            transaction.on_commit(self.log, self._state.db)

    def log(self) -> None:
        """`detail` is left out. It quotes names and addresses, and erasure cannot reach a log."""
        fields = ("id", "actor_kind", "actor", "action", "merchant_id", "target")
        entry = {name: getattr(self, name) for name in fields}
        logger.info("%s %r by %r", self.action, self.target, self.actor, extra={"audit": entry})
