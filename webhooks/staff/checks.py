"""What `check --deploy` says about signing in."""

from typing import Any

from django.conf import settings
from django.core import checks


@checks.register(checks.Tags.security, deploy=True)
def sign_in(**options: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = []
    # Without https it is optional by default, and another check warns of that address.
    if settings.WEBHOOKS_SECOND_FACTOR == "optional" and settings.SESSION_COOKIE_SECURE:
        problem = "Staff can read payments with a password alone."
        hint = "Unset WEBHOOKS_SECOND_FACTOR."
        found.append(checks.Warning(problem, hint=hint, id="webhooks.W301"))
    if settings.WEBHOOKS_OIDC_ISSUER and not settings.WEBHOOKS_EMERGENCY_ACCOUNTS:
        problem = "Nobody can sign in while the identity provider is down."
        hint = "Name a user who has a password in WEBHOOKS_EMERGENCY_ACCOUNTS."
        found.append(checks.Warning(problem, hint=hint, id="webhooks.W302"))
    return found
