from typing import ClassVar, Self

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from merchants.models.exact_text import ExactText

# The id is the platform's own, and has to work as one segment of a URL path.
ID_PATTERN = r"^(?!\.\.?$)[^/\x00-\x1f\x7f-\x9f]+$"
# The account that owns the platform's own endpoints. No merchant's id can have a slash.
PLATFORM = "/platform"
# How many endpoints a merchant can have, unless the platform gives it another limit.
DEFAULT_ENDPOINT_LIMIT = 20
# Each of a merchant's events can become this many deliveries in one commit.
MAX_ENDPOINT_LIMIT = 100


class MerchantQuerySet(models.QuerySet["Merchant"]):
    def existing(self) -> Self:
        """Leaves out deleted merchants, and the platform's own account."""
        return self.filter(deleted_at=None).exclude(id=PLATFORM)


class Merchant(models.Model):
    id = ExactText(
        primary_key=True,
        max_length=255,
        validators=[RegexValidator(ID_PATTERN, "Use text without slashes or control characters.")],
    )
    name = models.CharField(max_length=255)
    email = models.EmailField(help_text="Where notices about failing endpoints go.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    notice_addresses = models.JSONField(
        default=list, db_default=[], blank=True, help_text="Further ones, which the merchant sets."
    )
    endpoint_limit = models.PositiveSmallIntegerField(
        default=DEFAULT_ENDPOINT_LIMIT,
        db_default=DEFAULT_ENDPOINT_LIMIT,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_ENDPOINT_LIMIT)],
        help_text=f"How many endpoints it can have, up to {MAX_ENDPOINT_LIMIT}.",
    )
    parent = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="children",
        help_text="The marketplace that can have its events too.",
    )
    # The row stays, for the audit log and so that the id is never given to someone else.
    deleted_at = models.DateTimeField(null=True, editable=False)

    objects: ClassVar = MerchantQuerySet.as_manager()

    class Meta:
        indexes = (models.Index(fields=["created_at", "id"], name="merchant_list"),)

    def __str__(self) -> str:
        return self.name
