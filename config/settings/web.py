"""The Django project: apps, the API and the pages."""

import warnings
from pathlib import Path
from urllib.parse import urlsplit

from config.settings.environment import DEMO, count, each, read

HOST = read("HOST", str)
PORT = read("PORT", count, "8000")
WEB_CONCURRENCY = read("WEB_CONCURRENCY", count, "1")
WEBHOOKS_DEMO = DEMO
WEBHOOKS_PUBLIC_URL = read("WEBHOOKS_PUBLIC_URL", str, f"http://localhost:{PORT}").rstrip("/")
# The demo's data is made up, so it is never tied to a URL.
WEBHOOKS_PUBLIC_URL_IS_SET = bool(read("WEBHOOKS_PUBLIC_URL", str)) and not DEMO
WEBHOOKS_API_RATE_PER_SECOND = read("WEBHOOKS_API_RATE_PER_SECOND", count, "100")
WEBHOOKS_API_REPLAY_RATE_PER_MINUTE = read("WEBHOOKS_API_REPLAY_RATE_PER_MINUTE", count, "60")

_public = urlsplit(WEBHOOKS_PUBLIC_URL)
ALLOWED_HOSTS = read("ALLOWED_HOSTS", each(str), f"localhost,127.0.0.1,[::1],{_public.hostname}")
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
CSRF_FAILURE_VIEW = "webhooks.admin.site.csrf_failure"
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # Pages only. A program that posts over http has sent its key already, and would follow a
    # redirect with a GET.
    SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = [r"^v1/", r"^metrics/?$"]
# HSTS for subdomains, and preloading, are for the owner of the whole domain to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Logins are locked by user name: behind a proxy, everyone has the same address.
SILENCED_SYSTEM_CHECKS += ["axes.W006"]

INSTALLED_APPS = [
    "merchants",
    "webhooks",
    "webhooks.admin",
    "webhooks.inbound",
    "webhooks.portal",
    "webhooks.staff",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_celery_beat",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "webhooks.operations.views.probes_first",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "webhooks.portal.framing.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "webhooks.http.whole_bodies.require",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "webhooks.brand.identity.context",
            ]
        },
    }
]
TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = "/static/"
# Files are served straight from the installed packages, so a deploy needs no `collectstatic`. Some
# hosts run it anyway, and it needs somewhere to write.
WHITENOISE_USE_FINDERS = True
STATIC_ROOT = read("STATIC_ROOT", Path, "staticfiles").resolve()
warnings.filterwarnings("ignore", "No directory at")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["merchants.authentication.BearerKey"],
    # This only names the media type in the docs. `webhooks.http.json_body` reads the bodies.
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["webhooks.http.json_body.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "webhooks.http.json_body.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "webhooks.api.openapi.routes.RouteSchema",
    "EXCEPTION_HANDLER": "webhooks.http.problems.handle",
    "UNAUTHENTICATED_USER": None,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "PREPROCESSING_HOOKS": ["webhooks.api.openapi.document.documented_routes"],
    "POSTPROCESSING_HOOKS": [],
    "PATH_CONVERTER_OVERRIDES": {
        "id": {"type": "string", "format": "uuid"},
        "merchant": {"type": "string"},
    },
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}
