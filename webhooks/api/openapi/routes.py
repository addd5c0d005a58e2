"""What is true of every route, so that no view has to declare it."""

from http import HTTPStatus
from typing import Any

from drf_spectacular.openapi import AutoSchema

from merchants.authentication import IsMerchant, IsPlatform

_MEANINGS = {
    "400": "The input is wrong.",
    "401": "The key is missing, unknown or revoked.",
    "403": "It is the wrong kind of key.",
    "404": "There is no such record, or it is another merchant's.",
    "409": "The record's state does not allow this, or the idempotency key had another body.",
    "410": "It is older than we keep.",
    "413": "The input is past a limit.",
    "415": "The body is compressed. Send it uncompressed.",
    "429": "Too many calls. Wait for `Retry-After` seconds.",
    "503": "The database or the key service is away, or we are overloaded. Try again.",
}
_KEYS: dict[object, str] = {IsMerchant: "MerchantKey", IsPlatform: "PlatformKey"}


class RouteSchema(AutoSchema):
    def get_auth(self) -> list[dict[str, list[str]]]:
        return [{_KEYS[kind]: []} for kind in self.view.permission_classes if kind in _KEYS]

    def get_tags(self) -> list[str]:
        return [self.view.__module__.rpartition(".")[2].capitalize()]

    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*arguments, **options)
        if operation is None:
            return None
        answers = operation["responses"]
        if "400" in answers:
            if "{" in self.path:
                answers["404"] = {**answers["400"]}
            if IsMerchant in self.view.permission_classes:
                answers["429"] = {**answers["400"]}
        for status, answer in answers.items():
            answer["description"] = _MEANINGS.get(status) or HTTPStatus(int(status)).phrase
            if status in ("429", "503"):
                answer["headers"] = {"Retry-After": {"schema": {"type": "integer"}}}
        return {**operation, "responses": dict(sorted(answers.items()))}
