"""Email to merchants and operators."""

from email.utils import formataddr

import environ

from config.settings.brand import WEBHOOKS_BRAND_NAME
from config.settings.environment import each, read, server_url

_parse = server_url(environ.Env.email_url_config, "smtp+tls://user:password@host")
_server = read("EMAIL_URL", _parse, "consolemail://")

EMAIL_BACKEND = _server["EMAIL_BACKEND"]
EMAIL_HOST = _server["EMAIL_HOST"]
EMAIL_USE_TLS = _server.get("EMAIL_USE_TLS", False)
EMAIL_USE_SSL = _server.get("EMAIL_USE_SSL", False)
EMAIL_PORT = _server["EMAIL_PORT"] or (465 if EMAIL_USE_SSL else 587 if EMAIL_USE_TLS else 25)
EMAIL_HOST_USER = _server["EMAIL_HOST_USER"]
EMAIL_HOST_PASSWORD = _server["EMAIL_HOST_PASSWORD"]
EMAIL_TIMEOUT = 10

DEFAULT_FROM_EMAIL = read("DEFAULT_FROM_EMAIL", str, "webhooks@localhost")
if "<" not in DEFAULT_FROM_EMAIL and DEFAULT_FROM_EMAIL.isascii():
    DEFAULT_FROM_EMAIL = formataddr((WEBHOOKS_BRAND_NAME, DEFAULT_FROM_EMAIL))
WEBHOOKS_OPS_EMAILS = read("WEBHOOKS_OPS_EMAILS", each(str))
