from datetime import datetime

from django.core.validators import EmailValidator, RegexValidator
from django.utils import timezone
from rest_framework import serializers

from merchants.models import Scope
from merchants.models.merchant import DEFAULT_ENDPOINT_LIMIT, ID_PATTERN, MAX_ENDPOINT_LIMIT
from webhooks.api.paging import Paging
from webhooks.api.serializers.base import Input, Line, Moment, Output
from webhooks.endpoints import limits
from webhooks.messaging import notice_addresses
from webhooks.models import BulkJob

_ONE_SEGMENT = RegexValidator(ID_PATTERN, "must not hold a slash, or be only dots.")


class MerchantChange(Input):
    name = Line()
    email = Line(
        254,
        validators=[EmailValidator("must be one email address.")],
        help_text="Where notices about failing endpoints go.",
    )
    endpoint_limit = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_ENDPOINT_LIMIT,
        help_text=f"How many endpoints it can have. Default: {DEFAULT_ENDPOINT_LIMIT}. Lowering it "
        "deletes none.",
    )
    parent = Line(  # type: ignore[assignment]
        required=False,
        allow_null=True,
        help_text="The marketplace whose endpoints with `children` also get its events. Null "
        "removes it. A change cancels what is waiting for the former parent.",
    )

    def validate_endpoint_limit(self, limit: int) -> int:
        return limits.checked(limit)


class NewMerchant(MerchantChange):
    id = Line(validators=[_ONE_SEGMENT], help_text="The platform's own id for this merchant.")


class MerchantFilter(Paging):
    parent = Line(required=False, help_text="Only this merchant's children.")  # type: ignore[assignment]


class Merchant(Output):
    id = serializers.CharField()
    name = serializers.CharField()
    email = serializers.CharField()
    parent = serializers.CharField(source="parent_id", allow_null=True)  # type: ignore[assignment]
    notice_addresses = serializers.ListField(
        child=serializers.CharField(), help_text="Further ones, which the merchant sets."
    )
    endpoint_limit = serializers.IntegerField(help_text="How many endpoints it can have.")
    created_at = serializers.DateTimeField()


class NewKey(Input):
    name = Line(required=False, allow_blank=True, help_text="What will use it.")
    read_only = serializers.BooleanField(required=False, help_text="It can make only `GET` calls.")  # type: ignore[assignment]
    expires_at = Moment(required=False, help_text="Default: never.")

    def validate_expires_at(self, time: datetime) -> datetime:
        if time <= timezone.now():
            raise serializers.ValidationError("is in the past.")
        return time


class Key(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    last_four = serializers.CharField()
    scopes = serializers.ListField(child=serializers.ChoiceField(Scope.values))
    read_only = serializers.BooleanField()  # type: ignore[assignment]
    expires_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True, help_text="To within a minute.")
    revoked_at = serializers.DateTimeField(allow_null=True)


class IssuedKey(Key):
    key = serializers.CharField(help_text="Shown this once. We keep only its hash.")


class Erasure(Output):
    merchant_id = serializers.CharField()
    status = serializers.ChoiceField(BulkJob.Status.values)
    total = serializers.IntegerField(allow_null=True, help_text="Its events, once counted.")
    erased = serializers.IntegerField(source="examined", help_text="How many of them are gone.")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class NewNoticeAddresses(Input):
    addresses = serializers.ListField(
        child=Line(254), help_text=f"Up to {notice_addresses.MOST}. They replace any earlier ones."
    )


class NoticeAddresses(Output):
    email = serializers.CharField(help_text="The platform sets this one, which gets notices too.")
    addresses = serializers.ListField(source="notice_addresses", child=serializers.CharField())
