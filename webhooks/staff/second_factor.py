"""Codes from an authenticator app (RFC 6238), and recovery codes for when it is not at hand.

The app's secret is sealed like every other secret, so checking its codes can need Vault. Recovery
codes are only hashed, and need no key at all.
"""

import math
import re
import secrets
import unicodedata
from datetime import timedelta
from urllib.parse import urlsplit

import pyotp
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables
from pyotp.exceptions import OTPVerificationError

from merchants import api_keys, audit
from webhooks.contract.refusals import Busy, Conflict, Invalid
from webhooks.keys import ring
from webhooks.staff import sessions, sign_in_log
from webhooks.staff.models import Authenticator, RecoveryCode

# A code is also accepted for this many 30-second steps before and after its own.
DRIFT_STEPS = 1
# After this many wrong codes in a row, each further one is followed by a wait.
FREE_FAILURES = 5
# The first wait. Each later one is twice as long as the last.
FIRST_WAIT = timedelta(minutes=1)
# The longest wait, which leaves someone who has the password 24 guesses a day.
LONGEST_WAIT = timedelta(hours=1)
# How many recovery codes a user gets at a time.
RECOVERY_CODES = 10
# 112 random bits are too many to guess from a hash, so a fast one with no salt will do.
RECOVERY_CODE_BYTES = 14

# The two kinds of code, as the audit log names the sign-in.
APP_CODE, RECOVERY_CODE = "password and authenticator", "password and recovery code"

_WAS_RESET = "Your authenticator has been reset. Start again."


def of(user: User) -> Authenticator | None:
    return _confirmed(user).first()


def is_asked_of(user: User) -> bool:
    return settings.WEBHOOKS_SECOND_FACTOR == "required" or _confirmed(user).exists()


def recovery_codes_left(user: User) -> int:
    return RecoveryCode.objects.filter(authenticator__user=user).count()


@sensitive_variables()
def propose(user: User) -> Authenticator:
    """A new secret, which replaces any other that has not been confirmed."""
    proposed = Authenticator(user=user)
    proposed.sealed = ring.seal(pyotp.random_base32(), proposed.owner)
    with transaction.atomic():
        proposals(user).delete()
        proposed.save()
    return proposed


def proposals(user: User) -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(user=user, confirmed_at=None)


@sensitive_variables()
def secret_of(authenticator: Authenticator) -> str:
    return ring.unseal(authenticator.sealed, authenticator.owner)


@sensitive_variables()
def link_for_apps(user: User, secret: str) -> str:
    """The app lists it under our host, which tells production from staging."""
    # A colon, as in an IPv6 address, would be read as the end of the name.
    host = (urlsplit(settings.WEBHOOKS_PUBLIC_URL).hostname or "").replace(":", "-")
    return pyotp.TOTP(secret).provisioning_uri(user.username, issuer_name=host)


@sensitive_variables()
def confirm(proposed: Authenticator, typed: str, *, may_replace: bool) -> list[str]:
    """Make it the user's authenticator, and return their new recovery codes."""
    user, step = proposed.user, _step_of(_normalised(typed), secret_of(proposed))
    if not step:
        raise Invalid(
            "That code is wrong. Check that the app has this key, and that its clock is right.",
            "code",
        )
    with transaction.atomic():
        _lock(user)
        replaces = _confirmed(user).exists()
        if (replaces and not may_replace) or not proposals(user).filter(id=proposed.id).exists():
            raise Conflict("An authenticator has been set up elsewhere meanwhile. Start again.")
        Authenticator.objects.filter(user=user).exclude(id=proposed.id).delete()
        proposals(user).update(confirmed_at=timezone.now(), last_step=step)
        sign_in_log.record(user, f"user.second_factor_{'replaced' if replaces else 'enrolled'}")
        return _new_recovery_codes(proposed)


@sensitive_variables()
def check(user: User, typed: str) -> str:
    """Use a code up, and return its kind. A wrong one is counted, and refused."""
    code = _normalised(typed)
    is_recovery_code = len(code) == 2 * RECOVERY_CODE_BYTES
    if not (is_recovery_code or re.fullmatch(r"[0-9]{6}", code)):
        raise Invalid("Give the app's 6 digits, or a whole recovery code.", "code")
    if (authenticator := of(user)) is None:
        raise Conflict(_WAS_RESET)
    # This may wait for Vault, so it comes before the transaction, which on SQLite stops all writes.
    step = 0 if is_recovery_code else _step_of(code, secret_of(authenticator))
    kind = RECOVERY_CODE if is_recovery_code else APP_CODE
    with transaction.atomic():
        # One check at a time, so that codes that are sent at once are all counted, and used once.
        _lock(user)
        if (authenticator := _confirmed(user).filter(id=authenticator.id).first()) is None:
            raise Conflict(_WAS_RESET)
        if wait := _minutes_to_wait(authenticator):
            sign_in_log.turned_away(user, kind)
        else:
            right = _use(authenticator, code, step, kind)
            _count(authenticator, kind, right=right)
            if right:
                return kind
            wait = _minutes_to_wait(authenticator)
    if wait:
        raise Busy(f"Too many wrong codes. None is checked for the next {wait} min.")
    raise Invalid("That code is wrong, or has been used already.", "code")


@sensitive_variables()
@transaction.atomic
def renew_recovery_codes(user: User) -> list[str]:
    _lock(user)
    if (authenticator := of(user)) is None:
        raise Conflict("Set up an authenticator first.")
    sign_in_log.record(user, "user.recovery_codes_renewed")
    return _new_recovery_codes(authenticator)


@transaction.atomic
def reset(actor: audit.Actor, user: User) -> None:
    """Forget a lost authenticator and its recovery codes, and end the user's sessions."""
    _lock(user)
    if of(user) is None:
        raise Conflict(f"{user.username} has no second factor, so there is nothing to reset.")
    Authenticator.objects.filter(user=user).delete()
    sessions.end_all(user)
    audit.record(actor, "user.second_factor_reset", user.username, None)


def _confirmed(user: User) -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(user=user, confirmed_at__isnull=False)


def _lock(user: User) -> None:
    list(User.objects.select_for_update(no_key=True).filter(pk=user.pk).values("pk"))


def _normalised(typed: str) -> str:
    """Without the spaces and dashes that codes are shown with, and in ASCII's digits."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", typed)).lower()


@sensitive_variables()
def _step_of(code: str, secret: str) -> int:
    """The 30-second step that the code is for, or 0 if it is wrong."""
    try:
        return pyotp.TOTP(secret).verify_and_get_timecode(code, valid_window=DRIFT_STEPS)
    except OTPVerificationError:
        return 0


def _minutes_to_wait(authenticator: Authenticator) -> int:
    now = timezone.now()
    return max(0, math.ceil(((authenticator.locked_until or now) - now) / timedelta(minutes=1)))


@sensitive_variables()
def _use(authenticator: Authenticator, code: str, step: int, kind: str) -> bool:
    """Returns whether the code is right, and had not been used."""
    if kind == RECOVERY_CODE:
        used, _ = authenticator.recovery_codes.filter(digest=api_keys.digest(code)).delete()
        return bool(used)
    is_new = step > authenticator.last_step
    authenticator.last_step = max(step, authenticator.last_step)
    return is_new


def _count(authenticator: Authenticator, kind: str, *, right: bool) -> None:
    authenticator.failures = 0 if right else authenticator.failures + 1
    authenticator.locked_until = None
    if (doublings := authenticator.failures - FREE_FAILURES) >= 0:
        factor = min(2**doublings, LONGEST_WAIT // FIRST_WAIT)
        authenticator.locked_until = timezone.now() + FIRST_WAIT * factor
    # Not `sealed`, which `reencrypt` may have changed.
    authenticator.save(update_fields=["last_step", "failures", "locked_until"])
    if not right:
        lock = {"locked_until": authenticator.locked_until} if authenticator.locked_until else {}
        sign_in_log.failed(authenticator.user, kind, "wrong code", **lock)


@sensitive_variables()
def _new_recovery_codes(authenticator: Authenticator) -> list[str]:
    codes = [secrets.token_hex(RECOVERY_CODE_BYTES) for _ in range(RECOVERY_CODES)]
    authenticator.recovery_codes.all().delete()
    RecoveryCode.objects.bulk_create(
        RecoveryCode(authenticator=authenticator, digest=api_keys.digest(code)) for code in codes
    )
    return [in_fours(code, "-") for code in codes]


def in_fours(text: str, separator: str) -> str:
    """A long code, as it is easiest to copy by eye."""
    return separator.join(re.findall(".{1,4}", text))
