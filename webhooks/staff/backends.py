"""One authentication backend for each way to sign in.

A session names the backend that opened it, and at every request Django asks that backend for the
user. So a session stops counting as soon as its way in is no longer allowed: when a second factor
becomes required, say, or single sign-on is turned on.
"""

from typing import Any

from django.contrib.auth.backends import BaseBackend, ModelBackend
from django.contrib.auth.models import User

from webhooks.staff import accounts, second_factor

PASSWORD = f"{__name__}.Password"
PASSWORD_AND_CODE = f"{__name__}.PasswordAndCode"
SINGLE_SIGN_ON = f"{__name__}.SingleSignOn"


class Password(ModelBackend):
    """It also checks every password, and gives everyone's permissions."""

    def user_can_authenticate(self, user: Any) -> bool:
        return accounts.may_use_password(user)

    def get_user(self, user_id: Any) -> User | None:
        user = super().get_user(user_id)
        return user if user and not second_factor.is_asked_of(user) else None


class PasswordAndCode(BaseBackend):
    def get_user(self, user_id: Any) -> User | None:
        user = User.objects.filter(pk=user_id).first()
        return user if user and accounts.may_use_password(user) else None


class SingleSignOn(BaseBackend):
    def get_user(self, user_id: Any) -> User | None:
        user = User.objects.filter(pk=user_id).first()
        return user if user and accounts.may_use_single_sign_on(user) else None
