"""Where webhooks may go, how they are retried, and how long they are kept."""

import re
from ipaddress import ip_network

from config.settings.environment import DEMO, count, each, flag, number, read


def _proxy_url(text: str) -> str:
    # The message leaves the value out, since it can hold a password.
    if text and not re.fullmatch(r"https?://([^/@\s]+@)?[^/@\s]+:\d{1,5}/?", text):
        raise ValueError("it must look like http://host:port or http://user:password@host:port")
    return text


WEBHOOKS_ALLOWED_NETWORKS = read(
    "WEBHOOKS_ALLOWED_NETWORKS", each(ip_network), "127.0.0.0/8" if DEMO else ""
)
WEBHOOKS_ALLOW_HTTP = read("WEBHOOKS_ALLOW_HTTP", flag, "true" if DEMO else "false")
WEBHOOKS_ALLOW_TLS_1_2 = read("WEBHOOKS_ALLOW_TLS_1_2", flag, "false")
WEBHOOKS_CA_BUNDLE = read("WEBHOOKS_CA_BUNDLE", str)
WEBHOOKS_EGRESS_PROXY = read("WEBHOOKS_EGRESS_PROXY", _proxy_url)
WEBHOOKS_SOURCE_ADDRESSES = read("WEBHOOKS_SOURCE_ADDRESSES", each(ip_network))

WEBHOOKS_RETRY_DELAYS = read(
    "WEBHOOKS_RETRY_DELAYS", each(number(0)), "15,60,300,1800,7200,21600,54000"
)
WEBHOOKS_RETRY_JITTER = read("WEBHOOKS_RETRY_JITTER", number(0, 1), "0.1")
WEBHOOKS_POLL_SECONDS = read("WEBHOOKS_POLL_SECONDS", number(0.01), "1")
WEBHOOKS_DISPATCHERS = read("WEBHOOKS_DISPATCHERS", lambda text: count(text) if text else None)

WEBHOOKS_SUSPEND_AFTER_EVENTS = read("WEBHOOKS_SUSPEND_AFTER_EVENTS", count, "50")
WEBHOOKS_SUSPEND_WINDOW_SECONDS = read("WEBHOOKS_SUSPEND_WINDOW_SECONDS", number(1), "7200")
WEBHOOKS_SUSPEND_MIN_SECONDS = read(
    "WEBHOOKS_SUSPEND_MIN_SECONDS", number(0), "0" if DEMO else "600"
)

WEBHOOKS_SUNSET_NOTICE_DAYS = read("WEBHOOKS_SUNSET_NOTICE_DAYS", number(0, 3650), "180")

WEBHOOKS_RETENTION_DAYS = read("WEBHOOKS_RETENTION_DAYS", count, "30")
