"""What `REDIS_URL` means. Celery and our own clients both connect as `read` says."""

import ssl
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from kombu.utils.url import parse_url
from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel, SentinelConnectionPool

# The ports of an address that names none, as kombu chooses them.
REDIS_PORT, SENTINEL_PORT = 6379, 26379

_PLAIN = {"rediss": "redis", "sentinels": "sentinel"}
_SCHEMES = ("redis", "redis+socket", "sentinel", *_PLAIN)
_NO_RETRY = Retry(NoBackoff(), 0)


class Broker(NamedTuple):
    url: str
    ssl: dict[str, Any] | None
    options: dict[str, Any]


class _Client(Redis):
    def close(self) -> None:
        """redis-py would leave its connections to the Sentinels open."""
        super().close()
        if isinstance(self.connection_pool, SentinelConnectionPool):
            for sentinel in self.connection_pool.sentinel_manager.sentinels:
                sentinel.close()


def read(url: str, ca_bundle: str, master: str, sentinel_password: str, timeout: float) -> Broker:
    """Raises `ValueError` for a URL that is not one of Redis's."""
    addresses, tls = [], None
    for address in url.split(";"):
        scheme, _, rest = address.strip().partition("://")
        if scheme not in _SCHEMES:
            raise ValueError
        given = parse_url(f"{scheme}://{rest}")
        if scheme in _PLAIN:
            # kombu would check no certificate. The URL's own `ssl_` parameters still come first.
            checked = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_ca_certs": ca_bundle or None}
            tls = checked | given.get("ssl", {})
            tls.setdefault("ssl_check_hostname", tls["ssl_cert_reqs"] != ssl.CERT_NONE)
        place, _, query = rest.partition("?")
        kept = urlencode([pair for pair in parse_qsl(query) if not pair[0].startswith("ssl_")])
        addresses.append(f"{_PLAIN.get(scheme, scheme)}://{place}{'?' * bool(kept)}{kept}")
    options: dict[str, Any] = {"socket_timeout": timeout, "socket_connect_timeout": min(timeout, 2)}
    if url.startswith("sentinel"):
        to_sentinels = options | {"password": sentinel_password or None, "retry": _NO_RETRY}
        options |= {
            "master_name": master,
            "sentinel_kwargs": to_sentinels | ({"ssl": True, **tls} if tls else {}),
        }
    return Broker(";".join(addresses), tls, options)


def key(name: str) -> str:
    """The full name of one of our keys or channels."""
    return f"{settings.REDIS_KEY_PREFIX}{name}"


def connect(url: str, timeout: float) -> Redis:
    """Raises `RedisError` if the server does not answer. A command is never tried twice."""
    broker = read(
        url,
        settings.REDIS_CA_BUNDLE,
        settings.REDIS_SENTINEL_MASTER,
        settings.REDIS_SENTINEL_PASSWORD,
        timeout,
    )
    addresses = [parse_url(address) for address in broker.url.split(";")]
    first = addresses[0]
    options = {name: broker.options[name] for name in ("socket_timeout", "socket_connect_timeout")}
    options |= {"username": first["userid"], "password": first["password"], "retry": _NO_RETRY}
    if first["transport"] == "redis+socket":
        return _Client(unix_socket_path=f"/{first['virtual_host']}", **options)
    options["db"] = int(first["virtual_host"] or 0)
    if broker.ssl:
        options |= {"ssl": True, **broker.ssl}
    if first["transport"] == "redis":
        return _Client(first["hostname"] or "localhost", first["port"] or REDIS_PORT, **options)
    places = [(address["hostname"], address["port"] or SENTINEL_PORT) for address in addresses]
    sentinels: Any = Sentinel(places, sentinel_kwargs=broker.options["sentinel_kwargs"])
    client: Redis = sentinels.master_for(broker.options["master_name"], _Client, **options)
    return client
