import uuid
from typing import ClassVar, Self

from django.db import models
from django.utils import timezone

from merchants.models.merchant import Merchant


class Scope(models.TextChoices):
    PUBLISH = "publish"
    METRICS = "metrics"
    READ = "read"
    MANAGE = "manage"


def every_scope() -> list[str]:
    return Scope.values


class ApiKeyQuerySet(models.QuerySet["ApiKey"]):
    def valid(self) -> Self:
        return self.filter(revoked_at=None).exclude(expires_at__lte=timezone.now())


class ApiKey(models.Model):
    """A merchant's key or, with no merchant, a platform key. Only its hash is kept."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    merchant = models.ForeignKey(Merchant, models.PROTECT, null=True, related_name="keys")
    name = models.CharField(max_length=255, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    last_four = models.CharField(max_length=4)
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    scopes = models.JSONField(default=every_scope)

    objects: ClassVar = ApiKeyQuerySet.as_manager()

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        kind = "platform" if self.merchant_id is None else "merchant"
        return " ".join(filter(None, [kind, "key", self.name, f"…{self.last_four}"]))

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def read_only(self) -> bool:
        return not (self.allows(Scope.MANAGE) or self.allows(Scope.PUBLISH))

    def allows(self, scope: str) -> bool:
        """A key that can manage could issue itself one that reads, so it may read too."""
        return scope in self.scopes or (scope == Scope.READ and Scope.MANAGE in self.scopes)
