"""Keeping what was typed into a form whose session had ended, until its user is back.

A form can hold a password, a provider's key or a payment, so it is stored encrypted. The key is
only in a cookie, which a browser gets while someone is signed in. That has three effects:

- Nobody can store anything without having signed in once.
- A form comes back only in its own browser, and only for the user who had that key.
- Neither a dump nor our own keys open it, and keeping it does not need Vault.
"""

from datetime import timedelta
from typing import NamedTuple

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from merchants import api_keys
from webhooks.staff import accounts
from webhooks.staff.models import KeptForm

# How long a form waits for its user.
KEPT_FOR = timedelta(hours=12)
# How many forms one browser can have waiting. Each further one replaces the oldest.
MOST_KEPT = 10

KEY_COOKIE = "kept_forms_key"
# It has to outlast the session by as long as a tab may stay open.
KEY_COOKIE_AGE = timedelta(days=365)


class _Browser(NamedTuple):
    user_id: str
    key: str

    @property
    def forms(self) -> QuerySet[KeptForm]:
        return KeptForm.objects.filter(browser=api_keys.digest(self.key))


@sensitive_variables()
def give_key(request: HttpRequest, response: HttpResponseBase) -> None:
    """Call it for someone who is signed in. It replaces the key of any other user."""
    if request.user.is_authenticated and not _own_browser(request):
        response.set_signed_cookie(
            KEY_COOKIE,
            f"{request.user.pk}:{Fernet.generate_key().decode()}",
            max_age=KEY_COOKIE_AGE,
            path=reverse("admin:index"),
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )


@sensitive_variables()
def keep(request: HttpRequest, page: str, fields: QueryDict) -> bool:
    """Returns whether it was kept."""
    browser = _browser(request)
    user = browser and User.objects.filter(pk=browser.user_id).first()
    if not (browser and user and accounts.is_enabled(user)):
        return False
    browser.forms.filter(page=page).delete()
    KeptForm.objects.create(
        browser=api_keys.digest(browser.key),
        page=page,
        encrypted_fields=Fernet(browser.key).encrypt(fields.urlencode().encode()).decode(),
    )
    surplus = browser.forms.order_by("-id").values_list("id", flat=True)[MOST_KEPT:]
    browser.forms.filter(id__in=list(surplus)).delete()
    return True


@sensitive_variables()
def take(request: HttpRequest, page: str) -> QueryDict | None:
    """The fields that the signed-in user had sent from this page. They are given only once."""
    if not (browser := _own_browser(request)):
        return None
    kept = browser.forms.filter(page=page, created_at__gt=timezone.now() - KEPT_FOR).last()
    if kept is None:
        return None
    kept.delete()
    return QueryDict(Fernet(browser.key).decrypt(kept.encrypted_fields))


def expired() -> QuerySet[KeptForm]:
    return KeptForm.objects.filter(created_at__lte=timezone.now() - KEPT_FOR)


@sensitive_variables()
def _browser(request: HttpRequest) -> _Browser | None:
    cookie = request.get_signed_cookie(KEY_COOKIE, None)
    return _Browser(*cookie.split(":")) if cookie else None


def _own_browser(request: HttpRequest) -> _Browser | None:
    browser = _browser(request)
    return browser if browser and browser.user_id == str(request.user.pk) else None
