"""What is true of every route, so that no view has to declare it."""

from http import HTTPStatus
from typing import Any

from drf_spectacular.openapi import AutoSchema

from merchants.authentication import MERCHANT_HEADER, IsMerchant, IsPlatform, scope_for
from merchants.models import PLATFORM

_MEANINGS = {
    "400": "The input is wrong.",
    "401": "The key is missing, unknown, expired or revoked.",
    "403": "It is the wrong kind of key, or lacks the scope.",
    "404": "There is no such record, or it is another merchant's.",
    "409": "The record's state does not allow this, or the idempotency key had another body.",
    "410": "It is older than we keep.",
    "413": "The input is past a limit.",
    "415": "The body is compressed. Send it uncompressed.",
    "429": "Too many calls. Wait for `Retry-After` seconds.",
    "503": "The database or the key service is away, or we are overloaded. Try again.",
}
_FOR_A_MERCHANT = {
    "name": MERCHANT_HEADER,
    "in": "header",
    "schema": {"type": "string"},
    "description": f"With a platform key, the merchant to act for. `{PLATFORM}` is the platform's "
    "own account, whose endpoints get the operational events and, with `children`, "
    "every merchant's events.",
}


class RouteSchema(AutoSchema):
    def get_auth(self) -> list[dict[str, list[str]]]:
        platform = {"PlatformKey": [scope_for(self.view, self.method)]}
        if IsMerchant in self.view.permission_classes:
            return [{"MerchantKey": []}, platform]
        return [platform] if IsPlatform in self.view.permission_classes else []

    def get_tags(self) -> list[str]:
        return [self.view.__module__.rpartition(".")[2].capitalize()]

    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*arguments, **options)
        if operation is None:
            return None
        answers = operation["responses"]
        if "400" in answers:
            for_a_merchant = IsMerchant in self.view.permission_classes
            if "{" in self.path or for_a_merchant:
                answers["404"] = {**answers["400"]}
            if for_a_merchant:
                operation["parameters"] = [*operation.get("parameters", []), _FOR_A_MERCHANT]
                answers["429"] = {**answers["400"]}
        for status, answer in answers.items():
            answer["description"] = _MEANINGS.get(status) or HTTPStatus(int(status)).phrase
            if status in ("429", "503"):
                answer["headers"] = {"Retry-After": {"schema": {"type": "integer"}}}
        return {**operation, "responses": dict(sorted(answers.items()))}
