import uuid
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, ClassVar, Self

from django.conf import settings
from django.db import models
from django.db.models import Case, Q, Value, When
from django.utils import timezone

from merchants.models import Merchant
from webhooks.contract import event_filters, message, urls
from webhooks.contract.refusals import Conflict
from webhooks.models import exact_json
from webhooks.models.encrypted import EncryptedText, WithEncryptedQuery, unopened
from webhooks.models.profile import Profile

if TYPE_CHECKING:
    from webhooks.models.event import Event
    from webhooks.models.miss import Miss

DEFAULT_RATE_LIMIT = 500
MAX_RATE_LIMIT = 10_000
DEFAULT_OVERLAP_SECONDS = 48 * 3600
MAX_OVERLAP_SECONDS = 7 * 24 * 3600
MAX_DESCRIPTION = 1000


class EndpointQuerySet(models.QuerySet["Endpoint"]):
    def existing(self) -> Self:
        return self.filter(deleted_at=None)

    def on_tls_1_2(self) -> Self:
        """Those that may be reached over TLS 1.2 today."""
        allowed = self.existing().filter(tls_1_2_until__gte=timezone.now().date())
        return allowed if settings.WEBHOOKS_ALLOW_TLS_1_2 else self.none()

    def past_tls_1_2(self) -> Self:
        """Those whose time on TLS 1.2 is over, and that we have yet to reach over TLS 1.3."""
        dated = self.existing().filter(tls_1_2_until__isnull=False)
        return dated.exclude(id__in=self.on_tls_1_2())


def end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time.min, UTC)


def every_event() -> list[str]:
    return [event_filters.EVERYTHING]


class Endpoint(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "ACTIVE"
        DISABLED = "DISABLED"
        SUSPENDED_UNHEALTHY = "SUSPENDED_UNHEALTHY", "Suspended"
        # The row stays for the history's sake. The API answers 404 for it.
        DELETED = "DELETED"

    class Mode(models.TextChoices):
        LIVE = "live"
        TEST = "test"

    class SuspendedFor(models.TextChoices):
        FAILURES = "failures"
        NO_TLS_1_3 = "no_tls_1_3", "No TLS 1.3"

    class DisabledBy(models.TextChoices):
        MERCHANT = "merchant"
        STAFF = "staff"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    merchant = models.ForeignKey(Merchant, models.PROTECT, related_name="endpoints")
    # A query can be a secret, such as Azure's `?code=`. `str` leaves it out, and needs no key.
    url = EncryptedText("URL", after="?", bound_to=("id",))
    description = models.CharField(max_length=MAX_DESCRIPTION, blank=True)
    events = models.JSONField(default=every_event)
    # The version that it is pinned to, by type, and the predicates that `data` must satisfy.
    versions = models.JSONField(blank=True, default=dict, db_default={})
    filters = models.JSONField(
        blank=True,
        default=list,
        db_default=[],
        encoder=exact_json.Encoder,
        decoder=exact_json.Decoder,
    )
    rate_limit = models.PositiveIntegerField(default=DEFAULT_RATE_LIMIT)
    mode = models.CharField(max_length=4, choices=Mode, default=Mode.LIVE, db_default="live")
    ordered = models.BooleanField(default=False, db_default=False)
    # Whether it also gets the events of its merchant's children. It never changes.
    children = models.BooleanField(default=False, db_default=False)
    secret_rotation = models.PositiveIntegerField(default=DEFAULT_OVERLAP_SECONDS)

    content_type = models.CharField(max_length=40, default=message.JSON, db_default=message.JSON)
    jwt = models.BooleanField("JWT", default=False, db_default=False)
    trusted_root = models.TextField(blank=True, default="", db_default="")
    # The values of these headers and the key of this certificate are each a Credential.
    header_names = models.JSONField(blank=True, default=list, db_default=[])
    client_certificate = models.TextField(blank=True, default="", db_default="")
    client_certificate_expires_at = models.DateTimeField(null=True)
    # Its OAuth2 client's settings. The client secret is a Credential.
    oauth = WithEncryptedQuery(
        "OAuth2", null=True, blank=True, member="token_url", bound_to=("id",)
    )
    ed25519 = models.BooleanField(default=False, db_default=False)
    profile = models.ForeignKey(Profile, models.PROTECT, null=True, related_name="endpoints")
    # The last day, in UTC, on which it may be reached over TLS 1.2. It stays once it has passed,
    # until we have reached the endpoint over TLS 1.3.
    tls_1_2_until = models.DateField("TLS 1.2 until", null=True, blank=True)

    disabled_by = models.CharField(max_length=16, choices=DisabledBy, blank=True)
    # While `disabled_by` says staff, this keeps the merchant's own disable, which outlasts theirs.
    merchant_disabled_too = models.BooleanField(default=False, db_default=False)
    disabled_reason = models.CharField(max_length=MAX_DESCRIPTION, blank=True)
    suspended_at = models.DateTimeField(null=True)
    # It was suspended because its time on TLS 1.2 is over, and not because it kept failing.
    suspended_for_tls = models.BooleanField(default=False, db_default=False)
    deleted_at = models.DateTimeField(null=True)
    # It came with a copy of another installation's database, and is disabled for good.
    copied = models.BooleanField(default=False, db_default=False)
    # Derived, so that a suspension survives disabling and enabling with no code to remember it.
    status = models.GeneratedField(
        expression=Case(
            When(deleted_at__isnull=False, then=Value("DELETED")),
            When(~Q(disabled_by=""), then=Value("DISABLED")),
            When(suspended_at__isnull=False, then=Value("SUSPENDED_UNHEALTHY")),
            default=Value("ACTIVE"),
        ),
        output_field=models.CharField(max_length=24),
        choices=Status,
        db_persist=True,
    )

    # Raised by every change, its secrets' included. Dispatchers check their cache against it.
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar = EndpointQuerySet.as_manager()

    def __str__(self) -> str:
        return urls.without_query(unopened(self, "url"))

    @property
    def enabled(self) -> bool:
        return not self.disabled_by

    @property
    def disabled_by_merchant(self) -> bool:
        return self.disabled_by == self.DisabledBy.MERCHANT or self.merchant_disabled_too

    @property
    def paused_since(self) -> datetime | None:
        """Only an active endpoint counts as paused. Lists need `select_related("state")`."""
        return self.state.paused_since if self.status == self.Status.ACTIVE else None

    @property
    def suspended_for(self) -> str | None:
        causes = self.SuspendedFor
        cause = causes.NO_TLS_1_3 if self.suspended_for_tls else causes.FAILURES
        return cause.value if self.suspended_at else None

    @property
    def tls_1_2_allowed_until(self) -> date | None:
        """Its date, for as long as it may be reached over TLS 1.2."""
        day = self.tls_1_2_until
        running = day and day >= timezone.now().date() and settings.WEBHOOKS_ALLOW_TLS_1_2
        return day if running else None

    @property
    def last_miss(self) -> "Miss | None":
        """The newest event that it lacks because the publisher left its version out."""
        newest = getattr(self, "prefetched_misses", self.misses.order_by("-created_at")[:1])
        return next(iter(newest), None)

    @property
    def public_key(self) -> str | None:
        """The Ed25519 key that goes with its current secret."""
        current = (each.public_key for each in self.secrets.all() if each.expires_at is None)
        return next(current, None) if self.ed25519 else None

    @property
    def for_tests(self) -> bool:
        return self.mode == self.Mode.TEST

    def takes(self, event: "Event") -> bool:
        """Whether the event is of its mode and of one of its types."""
        return event.test == self.for_tests and self.wants(event.type)

    def wants(self, event_type: str) -> bool:
        return event_filters.matches(self.events, event_type)

    def refuse_if_copied(self) -> None:
        if self.copied:
            raise Conflict(
                "This endpoint was copied from another installation, so it can never be enabled, "
                "changed or tried. Register a new one."
            )
