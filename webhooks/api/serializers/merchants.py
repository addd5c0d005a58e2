from django.core.validators import EmailValidator, RegexValidator
from rest_framework import serializers

from merchants.models.merchant import ID_PATTERN
from webhooks.api.serializers.base import Input, Line, Output

_ONE_SEGMENT = RegexValidator(ID_PATTERN, "must not hold a slash, or be only dots.")


class MerchantChange(Input):
    name = Line()
    email = Line(
        254,
        validators=[EmailValidator("must be one email address.")],
        help_text="Where notices about failing endpoints go.",
    )


class NewMerchant(MerchantChange):
    id = Line(validators=[_ONE_SEGMENT], help_text="The platform's own id for this merchant.")


class Merchant(Output):
    id = serializers.CharField()
    name = serializers.CharField()
    email = serializers.CharField()
    created_at = serializers.DateTimeField()


class NewKey(Input):
    name = Line(required=False, allow_blank=True, help_text="What will use it.")


class Key(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    last_four = serializers.CharField()
    created_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True, help_text="To within a minute.")
    revoked_at = serializers.DateTimeField(allow_null=True)


class IssuedKey(Key):
    key = serializers.CharField(help_text="Shown this once. We keep only its hash.")
