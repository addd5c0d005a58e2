from datetime import timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from webhooks.contract.refusals import Conflict
from webhooks.inbound.schemes import SCHEMES

NAME_PATTERN = r"\A[a-z0-9][a-z0-9_-]{0,39}\Z"


def scheme_choices() -> list[tuple[str, str]]:
    return [(name, scheme.title) for name, scheme in SCHEMES.items()]


class Provider(models.Model):
    """A sender of webhooks, with a route and keys of its own."""

    name = models.CharField(
        max_length=40,
        unique=True,
        validators=[RegexValidator(NAME_PATTERN, "Use letters, digits, - and _, as in stripe-eu.")],
        help_text="The last part of its address, /v1/inbound/<name>. It cannot change.",
    )
    scheme = models.CharField(max_length=32, choices=scheme_choices)
    enabled = models.BooleanField(default=True, help_text="If not, every request is refused.")
    tolerance_seconds = models.PositiveIntegerField(
        default=300,
        validators=[MinValueValidator(1), MaxValueValidator(3600)],
        help_text="How far a signature's time may be from our clock, in either direction.",
    )
    retry_horizon_hours = models.PositiveIntegerField(
        default=72,
        validators=[MinValueValidator(1), MaxValueValidator(366 * 24)],
        help_text="How long after an event the provider may still send it, resends included.",
    )
    reversal_window_days = models.PositiveIntegerField(
        default=180,
        validators=[MinValueValidator(1), MaxValueValidator(3660)],
        help_text="How long a payment can still be disputed or reversed. "
        "Receipts are kept for the retry horizon plus this.",
    )
    event_id_path = models.CharField(
        max_length=255, default="id", help_text="Unused where the scheme has an id header."
    )
    event_type_path = models.CharField(max_length=255, default="type")
    acts_on_tests = models.BooleanField(
        default=False,
        help_text='If not, events with "test": true or "livemode": false are recorded and ignored.',
    )
    success_status = models.PositiveSmallIntegerField(
        default=200, choices=[(200, "200 OK"), (202, "202 Accepted"), (204, "204 No Content")]
    )
    success_body = models.CharField(
        max_length=255, blank=True, help_text="For a provider that expects certain text back."
    )
    # It came with a copy of another installation's database, and is disabled for good.
    copied = models.BooleanField(default=False, db_default=False, editable=False)

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def route(self) -> str:
        """The audit log uses this as its name, since a merchant could have the same bare name."""
        return f"/v1/inbound/{self.name}"

    @property
    def url(self) -> str:
        return f"{settings.WEBHOOKS_PUBLIC_URL}{self.route}"

    @property
    def retention(self) -> timedelta:
        return timedelta(hours=self.retry_horizon_hours, days=self.reversal_window_days)

    def refuse_if_copied(self) -> None:
        if self.copied:
            raise Conflict(
                f"{self} was copied from another installation, so it can never be enabled, "
                "changed or tried. Add a provider with another name."
            )
