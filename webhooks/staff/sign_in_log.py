"""The audit log's entries for sign-ins and failed sign-ins."""

import logging
from contextlib import suppress

from django.conf import settings
from django.contrib.auth.models import User

from merchants import audit, rate_limits
from merchants.rate_limits import Limit, RateLimited

# The audit log is kept for ever, and anyone can fail to sign in. Past this limit, a failure that
# names no user is only a log line.
STRANGERS_RECORDED = Limit("failed-sign-ins", 20, 60, "failed sign-ins a minute")
# Of the attempts that a limit turns away, one a minute is recorded for each user.
TURNED_AWAY_RECORDED = Limit("turned-away-sign-ins", 1, 60, "entry a minute")
# It has a space, which no user's name has.
STRANGER = "an unknown person"

logger = logging.getLogger(__name__)


def signed_in(user: User, method: str) -> None:
    record(user, "user.signed_in", method=method)


def failed(user: User | None, method: str, reason: str, **detail: object) -> None:
    """A name that is no user's is never recorded, since it may be a password in the wrong box."""
    name = user.username if user else STRANGER
    if user is None:
        try:
            rate_limits.counters(settings.REDIS_URL).spend("all", STRANGERS_RECORDED)
        except RateLimited:
            logger.warning("A sign-in by %s failed: %s", method, reason)
            return
    action = "user.sign_in_failed"
    audit.record(
        audit.Actor.staff(name), action, name, None, method=method, reason=reason, **detail
    )


def turned_away(user: User | None, method: str) -> None:
    """For a password or a code that was not checked, because too many had come before it."""
    caller = user.username if user else STRANGER
    with suppress(RateLimited):
        rate_limits.counters(settings.REDIS_URL).spend(caller, TURNED_AWAY_RECORDED)
        failed(user, method, "turned away by a limit")


def record(user: User, action: str, **detail: object) -> None:
    """What a user did to their own account."""
    audit.record(audit.Actor.staff(user.username), action, user.username, None, **detail)
