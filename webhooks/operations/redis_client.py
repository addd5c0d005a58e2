"""A connection to the broker's Redis, for callers that do without it when it is away."""

import re
import ssl
from typing import Any

import redis
from django.conf import settings

from merchants import redis_url

TIMEOUT_SECONDS = 2
# The first with `BLMOVE`, on which a worker waits for publish tasks. Every Valkey reports 7.2.
OLDEST_VERSION = (6, 2)

CLUSTER = (
    "REDIS_URL names a Redis Cluster. Celery's queues need all their keys on one server, so use a "
    "single Redis, or one with Sentinel."
)
UNTRUSTED = (
    "The certificate of the server in REDIS_URL is not trusted, or is for another name. For a "
    "private root or a self-signed certificate, set REDIS_CA_BUNDLE."
)


def connect() -> redis.Redis:
    return redis_url.connect(settings.REDIS_URL, TIMEOUT_SECONDS)


def why_unusable() -> str | None:
    """A fault that will not pass by itself. A server that is away has none that we can know of."""
    if not settings.REDIS_URL:
        return None
    try:
        with connect() as client:
            about: Any = client.info()
    except redis.RedisError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            return UNTRUSTED
        # A cluster refuses any database but 0 before it can be asked.
        return CLUSTER if "cluster mode" in str(error) else None
    version = str(about.get("redis_version", ""))
    if version and tuple(map(int, re.findall(r"\d+", version))) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        return f"REDIS_URL names Redis {version}. Redis {oldest} or later is needed, or Valkey."
    return CLUSTER if about.get("cluster_enabled") else None


def takes_writes() -> bool:
    try:
        with connect() as client:
            return bool(client.set(redis_url.key("webhooks:probe"), "", ex=1))
    except redis.RedisError:
        return False
