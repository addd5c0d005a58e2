from typing import Any

from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Input, Output
from webhooks.contract import compatibility


def _settings(*, required: bool) -> dict[str, Any]:
    return {
        name: serializers.CharField(
            help_text=meaning,
            required=required or name == "signature_header",
            allow_blank=True,
            trim_whitespace=False,
        )
        for name, meaning in compatibility.MEANINGS.items()
    }


class NewProfile(Input):
    def get_fields(self) -> dict[str, Any]:
        return _settings(required=False)


class Profile(Output):
    def get_fields(self) -> dict[str, Any]:
        count = serializers.IntegerField(help_text="How many endpoints are on it.")
        return {"name": serializers.CharField(), **_settings(required=True), "endpoints": count}

    def to_representation(self, profile: models.Profile) -> dict[str, Any]:
        settings = {name: getattr(profile.style, name) for name in compatibility.MEANINGS}
        return {"name": profile.name, **settings, "endpoints": profile.endpoints.count()}
