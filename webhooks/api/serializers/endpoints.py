from collections.abc import Callable
from datetime import datetime
from functools import cache, cached_property
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Day, Input, Line, Mode, Moment, Output
from webhooks.api.serializers.filters import Filters, Pins
from webhooks.api.serializers.history import Miss
from webhooks.api.serializers.request_options import NewRequestOptions, RequestOptions
from webhooks.catalogue import Catalogue
from webhooks.contract import predicates, urls
from webhooks.models.endpoint import (
    DEFAULT_OVERLAP_SECONDS,
    DEFAULT_RATE_LIMIT,
    MAX_DESCRIPTION,
    MAX_OVERLAP_SECONDS,
    MAX_RATE_LIMIT,
)
from webhooks.subscriptions import content_filters, pins

STATUSES = [status for status in models.Endpoint.Status.values if status != "DELETED"]
_SECRET = "Shown this once. Verify each request's signature with it."  # noqa: S105
_PUBLIC_KEY = "It verifies the `v1a` signatures, and changes with the secret."


class EndpointSettings(NewRequestOptions):
    url = Line(urls.MAX_LENGTH, help_text="Public, `https`, and with no credentials or tokens.")
    events = serializers.ListField(
        child=Line(), required=False, help_text="Types, or families like `payment.*`. Default: all."
    )
    versions = Pins(
        required=False,
        help_text="The version to get, by type. A type that is left out keeps its version, which "
        "starts as the newest live one.",
    )
    filters = Filters(
        required=False,
        allow_null=True,
        help_text=f"Up to {predicates.MOST} predicates on `data`, which must all hold. They "
        "replace any earlier ones.",
    )
    description = Line(MAX_DESCRIPTION, required=False, allow_blank=True)
    enabled = serializers.BooleanField(
        required=False, help_text="While false, deliveries are held and none is lost."
    )
    rate_limit = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_RATE_LIMIT,
        help_text=f"The most requests that we send in a second. Default: {DEFAULT_RATE_LIMIT}.",
    )
    ordered = serializers.BooleanField(
        required=False,
        help_text="If true, an event is sent only once the earlier ones with its `subject`, or "
        "else its `payment_id`, are delivered or dead. Default: false.",
    )
    secret_rotation = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=MAX_OVERLAP_SECONDS,
        help_text=f"A rotation's default overlap, in seconds. Default: {DEFAULT_OVERLAP_SECONDS}.",
    )
    mode = Mode(help_text="A `test` endpoint gets only test events. It cannot be changed later.")
    children = serializers.BooleanField(
        required=False,
        help_text="If true, it also gets your children's events, and each body has `merchantid`. "
        "It cannot be changed later. Default: false.",
    )
    ed25519 = serializers.BooleanField(
        required=False,
        help_text="Add a `v1a` signature to `webhook-signature`, which `public_key` verifies.",
    )
    profile = Line(
        required=False,
        allow_null=True,
        help_text="A compatibility profile. Only the platform can set one; null removes it.",
    )
    tls_1_2_until = Day(
        required=False,
        allow_null=True,
        help_text="The last day, in UTC and at most a year ahead, on which it may be reached over "
        "TLS 1.2. Only the platform can set it, and only where the operators allow that. Null "
        "ends it, and so does a new host or port in `url`.",
    )


@extend_schema_field(str)
class _Untouched(serializers.Field[Any, Any, Any, Any]):
    """Trimming a secret would change the key."""

    def to_internal_value(self, data: object) -> object:
        return data


class NewEndpoint(EndpointSettings):
    secret = _Untouched(
        required=False,
        help_text="A secret that you already have: 16 to 256 characters of printable ASCII, with "
        "no comma and no space around it. Default: a new one.",
    )


class SuspendedFor(serializers.ChoiceField):
    def __init__(self) -> None:
        super().__init__(
            models.Endpoint.SuspendedFor.values,
            allow_null=True,
            help_text="`no_tls_1_3` means that its time on TLS 1.2 is over. We then verify it by "
            "ourselves, once it has TLS 1.3.",
        )


class Endpoint(RequestOptions):
    id = serializers.UUIDField()
    url = serializers.CharField()
    status = serializers.ChoiceField(STATUSES)
    mode = serializers.ChoiceField(models.Endpoint.Mode.values)
    events = serializers.ListField(child=serializers.CharField())
    versions = serializers.SerializerMethodField(help_text="Its version of each of its types.")
    filters = Filters()
    held_types = serializers.SerializerMethodField(
        help_text="Types whose events are held, because a sunset left a filter without its field. "
        "Saving `filters` releases them."
    )
    last_miss = Miss(allow_null=True, help_text="The newest event that it lacks in its version.")
    description = serializers.CharField()
    enabled = serializers.BooleanField()
    disabled_by = serializers.SerializerMethodField(help_text="`merchant` or `staff`.")
    paused_since = serializers.DateTimeField(
        allow_null=True,
        help_text="Set while an active endpoint keeps failing and gets only probes. Its other "
        "deliveries wait and use no attempts. The first 2xx ends the pause.",
    )
    suspended_at = serializers.DateTimeField(allow_null=True)
    suspended_for = SuspendedFor()
    rate_limit = serializers.IntegerField()
    ordered = serializers.BooleanField()
    children = serializers.BooleanField()
    secret_rotation = serializers.IntegerField()
    key_id = serializers.SerializerMethodField(help_text="The id of the current secret.")
    ed25519 = serializers.BooleanField()
    public_key = serializers.CharField(allow_null=True, help_text=_PUBLIC_KEY)
    profile = serializers.CharField(source="profile_id", allow_null=True)
    tls_1_2_until = serializers.DateField(
        source="tls_1_2_allowed_until",
        allow_null=True,
        help_text="While it may be reached over TLS 1.2, the last such day, in UTC.",
    )
    previous_expires_at = serializers.SerializerMethodField(
        help_text="During a rotation, when the old secret stops signing."
    )
    created_at = serializers.DateTimeField()

    def get_fields(self) -> dict[str, Any]:
        """The request options come last, so that an endpoint starts with its id and URL."""
        options = RequestOptions().get_fields()
        return dict(sorted(super().get_fields().items(), key=lambda field: field[0] in options))

    @cached_property
    def _catalogue(self) -> Callable[[str, bool], Catalogue]:
        return cache(Catalogue)

    def get_versions(self, endpoint: models.Endpoint) -> dict[str, int]:
        return pins.of(endpoint, self._catalogue(endpoint.merchant_id, endpoint.children))

    def get_held_types(self, endpoint: models.Endpoint) -> list[str]:
        return list(
            content_filters.lapsed(
                endpoint, self._catalogue(endpoint.merchant_id, endpoint.children)
            )
        )

    def get_disabled_by(self, endpoint: models.Endpoint) -> str | None:
        return endpoint.disabled_by or None

    def get_key_id(self, endpoint: models.Endpoint) -> str | None:
        return next((s.id for s in endpoint.secrets.all() if s.expires_at is None), None)

    def get_previous_expires_at(self, endpoint: models.Endpoint) -> datetime | None:
        now = timezone.now()
        ends = (secret.expires_at for secret in endpoint.secrets.all())
        return next((end for end in ends if end and end > now), None)


class RegisteredEndpoint(Endpoint):
    secret = serializers.CharField(help_text=_SECRET)


class NewRotation(Input):
    overlap_seconds = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=MAX_OVERLAP_SECONDS,
        help_text="How long the old secret signs too. Default: the endpoint's `secret_rotation`.",
    )


class Rotation(Output):
    secret = serializers.CharField(source="key.secret", help_text=_SECRET)
    key_id = serializers.CharField(source="key.id")
    public_key = serializers.CharField(allow_null=True, help_text=_PUBLIC_KEY)
    previous_expires_at = serializers.DateTimeField()


class StatisticsPeriod(Input):
    since = Moment(required=False, help_text="Default: 24 hours ago.")


class Latency(Output):
    p50 = serializers.IntegerField(allow_null=True)
    p90 = serializers.IntegerField(allow_null=True)
    p95 = serializers.IntegerField(allow_null=True)
    p99 = serializers.IntegerField(allow_null=True)


class Backlog(Output):
    pending = serializers.IntegerField()
    held = serializers.IntegerField()
    oldest_at = serializers.DateTimeField(allow_null=True)


class Statistics(Output):
    since = serializers.DateTimeField(help_text="Rounded down to five minutes.")
    attempts = serializers.IntegerField()
    success_rate = serializers.FloatField(allow_null=True, help_text="From 0 to 1.")
    latency_ms = Latency(help_text="Estimated from a histogram.")
    failures = serializers.DictField(child=serializers.IntegerField(), help_text="By outcome.")
    backlog = Backlog()
