"""Who may sign in, and in which way."""

from django.conf import settings
from django.contrib.auth.models import User


def is_from_provider(user: User) -> bool:
    return hasattr(user, "identity")


def is_password_allowed_for(username: str) -> bool:
    return not settings.WEBHOOKS_OIDC_ISSUER or username in settings.WEBHOOKS_EMERGENCY_ACCOUNTS


def is_enabled(user: User) -> bool:
    return user.is_active and user.is_staff


def may_use_password(user: User) -> bool:
    return (
        is_enabled(user)
        and user.has_usable_password()
        and is_password_allowed_for(user.username)
        and not is_from_provider(user)
    )


def may_use_single_sign_on(user: User) -> bool:
    return (
        is_enabled(user)
        and is_from_provider(user)
        and user.identity.issuer == settings.WEBHOOKS_OIDC_ISSUER
    )


def can_sign_in(user: User) -> bool:
    return may_use_password(user) or may_use_single_sign_on(user)


def is_last_superuser(user: User | None) -> bool:
    """Superusers who cannot sign in do not count, since they could help nobody."""
    superusers = User.objects.filter(is_superuser=True).select_related("identity")
    return list(filter(can_sign_in, superusers)) == [user]
