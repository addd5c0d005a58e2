"""How staff log in to the admin. `docs/staff-sign-in.md` is the guide."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

import msgspec
from django.core.exceptions import ImproperlyConfigured

from config.settings.environment import DEMO, each, one_of, read
from config.settings.web import WEBHOOKS_PUBLIC_URL


def _issuer(text: str) -> str:
    url = urlsplit(text)
    is_loopback = re.fullmatch(r"localhost|::1|127(\.\d+){3}", url.hostname or "")
    schemes = ("https", "http") if is_loopback else ("https",)
    if text and not (url.hostname and url.scheme in schemes):
        raise ValueError("it must be an https URL, such as https://login.example.com")
    if url.username or url.query or url.fragment:
        raise ValueError("it must have no login or query")
    return text.rstrip("/").removesuffix("/.well-known/openid-configuration")


def _scopes(text: str) -> str:
    return " ".join(dict.fromkeys(["openid", *text.replace(",", " ").split()]))


def _groups(text: str) -> dict[str, list[str]]:
    try:
        mapping = msgspec.json.decode(text, type=dict[str, str | list[str]])
    except msgspec.DecodeError:
        raise ValueError(
            'it must be JSON such as {"their group": "support", "another": ["viewer", "ours"]}'
        ) from None
    return {theirs: [ours] if isinstance(ours, str) else ours for theirs, ours in mapping.items()}


_is_https = urlsplit(WEBHOOKS_PUBLIC_URL).scheme == "https"
WEBHOOKS_SECOND_FACTOR = read(
    "WEBHOOKS_SECOND_FACTOR",
    one_of("required", "optional"),
    "required" if _is_https else "optional",
)

WEBHOOKS_OIDC_ISSUER = read("WEBHOOKS_OIDC_ISSUER", _issuer)
WEBHOOKS_OIDC_CLIENT_ID = read("WEBHOOKS_OIDC_CLIENT_ID", str)
WEBHOOKS_OIDC_CLIENT_SECRET = read("WEBHOOKS_OIDC_CLIENT_SECRET", str)
WEBHOOKS_OIDC_SCOPES = read("WEBHOOKS_OIDC_SCOPES", _scopes, "profile email")
WEBHOOKS_OIDC_GROUPS_CLAIM = read("WEBHOOKS_OIDC_GROUPS_CLAIM", str, "groups")
WEBHOOKS_OIDC_GROUPS = read("WEBHOOKS_OIDC_GROUPS", _groups, "{}")
WEBHOOKS_EMERGENCY_ACCOUNTS = read("WEBHOOKS_EMERGENCY_ACCOUNTS", each(str))

_needed = (WEBHOOKS_OIDC_ISSUER, WEBHOOKS_OIDC_CLIENT_ID, WEBHOOKS_OIDC_GROUPS)
if DEMO:
    # The password that the demo prints is all that it ever asks for.
    WEBHOOKS_SECOND_FACTOR, WEBHOOKS_OIDC_ISSUER = "optional", ""
elif any(_needed) and not all(_needed):
    raise ImproperlyConfigured(
        "Single sign-on needs all of WEBHOOKS_OIDC_ISSUER, WEBHOOKS_OIDC_CLIENT_ID and "
        "WEBHOOKS_OIDC_GROUPS. To turn it off, unset all three."
    )

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "webhooks.staff.backends.Password",
    "webhooks.staff.backends.PasswordAndCode",
    "webhooks.staff.backends.SingleSignOn",
]
_validation = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_validation}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_validation}.CommonPasswordValidator"},
    {"NAME": f"{_validation}.UserAttributeSimilarityValidator"},
]
SESSION_ENGINE = "webhooks.staff.sessions"
# Not Django's usual name: during an upgrade, the last release's `web` would delete that cookie.
SESSION_COOKIE_NAME = "staff_session"
SESSION_COOKIE_AGE = 12 * 3600

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_USERNAME_CALLABLE = "webhooks.admin.logins.name_to_lock"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "webhooks.admin.logins.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False
