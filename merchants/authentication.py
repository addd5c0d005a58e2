"""Who is calling the API, and what their key allows."""

from typing import TYPE_CHECKING, cast

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotFound, PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from merchants import access_log, accounts, api_keys, audit
from merchants.models import ApiKey, Scope

if TYPE_CHECKING:
    from rest_framework.views import APIView

MERCHANT_HEADER = "Merchant-Id"
UNKNOWN_KEY = "This API key is unknown, has expired or has been revoked."


class BearerKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationFailed("Send your API key as 'Authorization: Bearer <key>'.")
        if key := api_keys.recognise(token.strip()):
            return None, key
        # Anyone can send a key that never existed, so only those that have ended are recorded.
        if ended := ApiKey.objects.filter(digest=api_keys.digest(token.strip())).first():
            reason = "The key has been revoked." if ended.revoked_at else "The key has expired."
            access_log.record_refusal(audit.Actor.key(ended), request, ended.merchant_id, reason)
        raise AuthenticationFailed(UNKNOWN_KEY)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class IsPlatform(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        key = cast("ApiKey", request.auth)
        if key.merchant_id is not None:
            raise PermissionDenied("This route needs a platform key, and this is a merchant key.")
        _check_scope(key, scope_for(view, str(request.method)))
        return True


class IsMerchant(BasePermission):
    """A merchant's own key, or a platform key that names the merchant."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        key, named = cast("ApiKey", request.auth), _named_merchant(request)
        if key.merchant_id is None and not named:
            raise PermissionDenied(
                "This route needs a merchant key. With a platform key, name the merchant in "
                f"{MERCHANT_HEADER}."
            )
        if key.merchant_id is not None and named not in ("", key.merchant_id):
            raise PermissionDenied("Only a platform key can act for another merchant.")
        _check_scope(key, scope_for(view, str(request.method)))
        if key.merchant_id is None and not (named.isprintable() and accounts.find(named)):
            raise NotFound(f"There is no merchant {named[:255]!r}.")
        return True


def merchant_of(request: Request) -> str:
    """The merchant that a call to a merchant's route is for."""
    return cast("ApiKey", request.auth).merchant_id or _named_merchant(request)


def scope_for(view: object, method: str) -> str:
    """A view's own `scope`, if it has one."""
    usual = Scope.READ if method in SAFE_METHODS else Scope.MANAGE
    return str(getattr(view, "scope", usual))


def _check_scope(key: ApiKey, scope: str) -> None:
    if key.merchant_id is not None and not key.allows(scope):
        raise PermissionDenied("This key is read-only.")
    if not key.allows(scope):
        has = ", ".join(key.scopes)
        raise PermissionDenied(f"This call needs the scope {scope}, and this key has only {has}.")


def _named_merchant(request: Request) -> str:
    # WSGI hands headers over as Latin-1, and an id is sent as UTF-8.
    sent = request.headers.get(MERCHANT_HEADER, "").encode("latin-1", errors="replace")
    return sent.decode(errors="replace").strip()
