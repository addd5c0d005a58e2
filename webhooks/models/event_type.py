from django.db import models
from django.utils import timezone

from webhooks.contract import deprecation
from webhooks.models import exact_json


class EventType(models.Model):
    """One version of one type in the catalogue."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        LIVE = "live"
        DEPRECATED = "deprecated"
        RETIRED = "retired"

    name = models.CharField(max_length=100)
    version = models.PositiveSmallIntegerField()
    description = models.TextField()
    schema = models.JSONField()
    example = models.JSONField(encoder=exact_json.Encoder, decoder=exact_json.Decoder)
    live = models.BooleanField(default=True, db_default=True)
    # False for the versions that were stored before formats were checked, whose publishers may be
    # sending values that would now be refused.
    checks_formats = models.BooleanField(default=True, db_default=False)
    lookup_fields = models.JSONField(default=list, db_default=[], blank=True)
    deprecated_at = models.DateTimeField(null=True)
    sunset_at = models.DateTimeField(null=True)
    announced_at = models.DateTimeField(null=True, help_text="When it was given `deprecated_at`.")
    # Raised by every change.
    revision = models.PositiveIntegerField(default=1, db_default=1)

    class Meta:
        ordering = ("name", "version")
        constraints = (models.UniqueConstraint(fields=["name", "version"], name="type_version"),)

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"

    @property
    def status(self) -> Status:
        if not self.live:
            return self.Status.DRAFT
        if self.sunset_at and self.sunset_at <= timezone.now():
            return self.Status.RETIRED
        return self.Status.DEPRECATED if self.deprecated_at else self.Status.LIVE

    @property
    def deprecation_headers(self) -> tuple[str, ...]:
        return deprecation.headers(self.deprecated_at, self.sunset_at)


class Publication(models.Model):
    """Says that an event has been published in this version, which can then no longer be replaced.

    A flag on the version would make publishers wait for each other's transactions. So each one
    that sees no such row adds its own.
    """

    version = models.ForeignKey(EventType, models.PROTECT, related_name="publications")

    def __str__(self) -> str:
        return f"publication of {self.version_id}"
