"""Who is calling the API, and with which kind of key."""

from typing import TYPE_CHECKING

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from merchants import api_keys
from merchants.models import ApiKey

if TYPE_CHECKING:
    from rest_framework.views import APIView

UNKNOWN_KEY = "This API key is unknown or has been revoked."


class BearerKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send your API key as 'Authorization: Bearer <key>'.")
        if key := api_keys.recognise(token.strip()):
            return None, key
        raise AuthenticationFailed(UNKNOWN_KEY)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class IsPlatform(BasePermission):
    message = "This route needs a platform key, and this is a merchant key."

    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, ApiKey) and request.auth.merchant_id is None


class IsMerchant(BasePermission):
    message = "This route needs a merchant key, and this is a platform key."

    def has_permission(self, request: Request, view: "APIView") -> bool:
        return isinstance(request.auth, ApiKey) and request.auth.merchant_id is not None
