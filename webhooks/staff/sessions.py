"""Staff's sessions. This module is the `SESSION_ENGINE`.

They have a table of their own. Earlier releases open a session for a password alone, and keep it in
Django's table, so none of theirs counts here, not even one that is opened during an upgrade.

The table has only a hash of each cookie. Someone with a dump or a replica could otherwise take over
a session, with no password or code, and have us decrypt the payloads for them.
"""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.db import transaction
from django.dispatch import Signal
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from merchants import api_keys
from webhooks.staff import sign_in_log
from webhooks.staff.models import StaffSession

# How long a right password waits for its code. It leaves time to install an authenticator app.
CODE_AWAITED = timedelta(minutes=15)
# How long someone may take at the provider. Authlib forgets a sign-in's state after the same time.
PROVIDER_AWAITED = timedelta(hours=1)
# The session's keys for the user whose code is awaited, and for the password that they had then.
_AWAITED_USER, _AWAITED_PASSWORD = "awaited_user", "awaited_password_hash"
# The length of Django's column for a session's key.
_STORED_KEY_LENGTH = 40

# Sent with `user` when their sessions are ended for them, but not when they log out.
ended = Signal()


class SessionStore(db.SessionStore):
    @classmethod
    def get_model_class(cls) -> type[StaffSession]:
        return StaffSession

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        session: Any = super().create_model_instance(data)
        session.user_id = data.get(auth.SESSION_KEY) or data.get(_AWAITED_USER)
        session.session_key = _stored(session.session_key)
        return session

    def load(self) -> dict[str, Any]:
        current = StaffSession.objects.filter(expire_date__gt=timezone.now())
        if session := current.filter(session_key=_stored(self.session_key)).first():
            return self.decode(session.session_data)
        # As in Django's own stores, a key that opens nothing is never taken for a new session.
        self._session_key = None
        return {}

    def exists(self, session_key: str | None) -> bool:
        return super().exists(_stored(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(_stored(key))


def _stored(session_key: str | None) -> str:
    return api_keys.digest(session_key or "")[:_STORED_KEY_LENGTH]


def await_code(request: HttpRequest, user: User) -> None:
    """Remember a right password. Nobody is logged in yet, so no page has to check for this."""
    request.session.flush()
    request.session[_AWAITED_USER] = user.pk
    request.session[_AWAITED_PASSWORD] = user.get_session_auth_hash()
    request.session.set_expiry(timezone.now() + CODE_AWAITED)


def await_provider(request: HttpRequest) -> None:
    """Other tabs' sign-ins at the provider go on, but nothing else gets this further hour."""
    if auth.SESSION_KEY in request.session or _AWAITED_USER in request.session:
        request.session.flush()
    request.session.set_expiry(timezone.now() + PROVIDER_AWAITED)


def awaited_user(request: HttpRequest) -> User | None:
    """Who gave a right password in this session, unless that password has changed since."""
    user = User.objects.filter(pk=request.session.get(_AWAITED_USER, 0)).first()
    password = request.session.get(_AWAITED_PASSWORD, "")
    return user if user and constant_time_compare(password, user.get_session_auth_hash()) else None


@transaction.atomic
def begin(request: HttpRequest, user: User, backend: str, method: str) -> None:
    """Log the user in. `method` says how, in the audit log."""
    for key in (_AWAITED_USER, _AWAITED_PASSWORD):
        request.session.pop(key, None)
    # Django keeps the key of a session that the same user has had before.
    request.session.cycle_key()
    auth.login(request, user, backend)
    # A time, because an age would start again whenever the session is written to.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))
    sign_in_log.signed_in(user, method)


def end_all(user: User, *, except_key: str | None = None) -> None:
    StaffSession.objects.filter(user=user).exclude(session_key=_stored(except_key)).delete()
    ended.send(User, user=user)


def end_if_deactivated(instance: User, **signal: Any) -> None:
    """Django only ignores an inactive user's sessions, so reactivating would bring them back."""
    if not (instance.is_active and instance.is_staff):
        end_all(instance)
