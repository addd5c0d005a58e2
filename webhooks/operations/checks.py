"""What `check --deploy` adds: each setting that suits only development, or will fail when used."""

import ssl
from collections.abc import Callable, Iterator
from ipaddress import ip_network
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

import redis
from django.conf import settings
from django.core import checks

from webhooks.keys.unavailable import VaultUnavailable
from webhooks.keys.vault import Access, Vault
from webhooks.operations import redis_client

# This machine's own ports, and the ranges where clouds serve a machine its credentials.
_NEVER_A_MERCHANT = [
    ip_network(network)
    for network in ("127.0.0.0/8", "::1/128", "169.254.0.0/16", "fe80::/10", "fd00:ec2::/32")
]
_SHORT_SCHEDULE_SECONDS = 3600
_SHORT_NOTICE_DAYS = 30


class _Check(NamedTuple):
    id: str
    fails: Callable[[], object]
    problem: str
    hint: str


def _unusable(value: str, read: Callable[[str], object]) -> bool:
    try:
        if value:
            read(value)
    except (OSError, ValueError):
        return True
    return False


_CHECKS = (
    _Check(
        "W001",
        lambda: settings.WEBHOOKS_ALLOW_HTTP,
        "Webhooks may be sent without TLS.",
        "Unset WEBHOOKS_ALLOW_HTTP.",
    ),
    _Check(
        "W002",
        lambda: any(
            allowed.overlaps(network)
            for allowed in settings.WEBHOOKS_ALLOWED_NETWORKS
            for network in _NEVER_A_MERCHANT
        ),
        "A merchant can aim webhooks at this machine or at a cloud's metadata service.",
        "Take loopback and link-local ranges out of WEBHOOKS_ALLOWED_NETWORKS.",
    ),
    _Check(
        "W003",
        lambda: "sqlite" in settings.DATABASES["default"]["ENGINE"],
        "The database is SQLite, which has one writer and lives on one machine.",
        "Set DATABASE_URL to a PostgreSQL database.",
    ),
    _Check(
        "W004",
        lambda: not settings.REDIS_URL,
        "The broker is a local file, which other machines and platform services cannot reach.",
        "Set REDIS_URL.",
    ),
    _Check(
        "W005",
        lambda: ".smtp." not in settings.EMAIL_BACKEND,
        "Email is not sent, so merchants never hear that an endpoint was suspended.",
        "Set EMAIL_URL, such as smtp+tls://user:password@mail.example.com:587.",
    ),
    _Check(
        "W006",
        lambda: settings.DEFAULT_FROM_EMAIL.removesuffix(">").endswith("@localhost"),
        "Email comes from an address that mail servers refuse.",
        "Set DEFAULT_FROM_EMAIL.",
    ),
    _Check(
        "W007",
        lambda: not settings.WEBHOOKS_OPS_EMAILS,
        "Nobody is emailed about incidents.",
        "Set WEBHOOKS_OPS_EMAILS.",
    ),
    _Check(
        "W008",
        lambda: not settings.WEBHOOKS_PUBLIC_URL.startswith("https://"),
        "The service's own address is not https, so HSTS and secure cookies are off.",
        "Set WEBHOOKS_PUBLIC_URL to the https address that merchants use.",
    ),
    _Check(
        "W009",
        lambda: "*" in settings.ALLOWED_HOSTS,
        "Requests are answered under any host name.",
        "List the names in ALLOWED_HOSTS, or unset it to use that of WEBHOOKS_PUBLIC_URL.",
    ),
    _Check(
        "W010",
        lambda: sum(settings.WEBHOOKS_RETRY_DELAYS) < _SHORT_SCHEDULE_SECONDS,
        "Retries end within an hour, so a short outage at a merchant makes dead letters.",
        "Unset WEBHOOKS_RETRY_DELAYS to retry for 24 hours.",
    ),
    _Check(
        "W011",
        lambda: settings.WEBHOOKS_DEMO,
        "This is the demo, which ignores the database, broker and keys that are configured.",
        "Unset WEBHOOKS_DEMO.",
    ),
    _Check(
        "W012",
        lambda: settings.WEBHOOKS_SUNSET_NOTICE_DAYS < _SHORT_NOTICE_DAYS,
        "A payload version can be withdrawn before merchants have had time to move.",
        f"Unset WEBHOOKS_SUNSET_NOTICE_DAYS, or make it at least {_SHORT_NOTICE_DAYS}.",
    ),
    _Check(
        "W013",
        lambda: _unusable(
            settings.WEBHOOKS_CA_BUNDLE, lambda path: ssl.create_default_context(cafile=path)
        ),
        "The extra roots cannot be read, so sending will fail.",
        "Point WEBHOOKS_CA_BUNDLE at a PEM file of certificates that this user can read.",
    ),
)


@checks.register(checks.Tags.security, deploy=True)
def production_settings(**options: Any) -> list[checks.CheckMessage]:
    return [
        checks.Warning(check.problem, hint=check.hint, id=f"webhooks.{check.id}")
        for check in _CHECKS
        if check.fails()
    ]


@checks.register(checks.Tags.security, deploy=True)
def vault(**options: Any) -> list[checks.CheckMessage]:
    """Does at Vault what the service will do."""
    if settings.WEBHOOKS_KEY_SERVICE != "vault":
        return []
    return [
        checks.Warning(problem, hint=hint, id=f"webhooks.{id}")
        for id, problem, hint in _vault_faults(Access.configured())
    ]


def _vault_faults(access: Access) -> Iterator[tuple[str, str, str]]:
    url = urlsplit(access.address)
    # Loopback is where a Vault agent or proxy listens.
    if url.scheme == "http" and url.hostname not in ("127.0.0.1", "::1", "localhost"):
        yield "W101", "Keys would cross the network in the clear.", "Use https in VAULT_ADDR."
        return
    client = Vault(access)
    try:
        client.unwrap(client.new_data_key(settings.WEBHOOKS_VAULT_KEY)[1])
        token = client.token_facts()
        # With AppRole the service logs in again, so its token may expire.
        must_last = token.seconds_left and not access.role_id
        ages_out = must_last and token.renewable and client.token_has_maximum_age()
    except VaultUnavailable as error:
        yield "W102", str(error), "Set Vault up as docs/keys.md says, and check VAULT_ADDR."
        return
    if "root" in token.policies:
        hint = "Use VAULT_ROLE_ID, or a VAULT_TOKEN with the policy in ops/vault/policy.hcl."
        yield "W103", "The service has a root token for Vault.", hint
    hint = "Use VAULT_ROLE_ID, or a periodic VAULT_TOKEN with no explicit maximum TTL."
    if must_last and not token.renewable:
        yield "W104", "Vault's token will expire, and cannot be renewed.", hint
    if ages_out:
        yield "W105", "Vault's token has a maximum age, and will expire although renewed.", hint


@checks.register(checks.Tags.security, deploy=True)
def broker(**options: Any) -> list[checks.CheckMessage]:
    """Until a worker has stored it, an event that was enqueued as a task exists only in Redis."""
    if fault := redis_client.why_unusable():
        return [checks.Warning(fault, id="webhooks.W014")]
    try:
        configuration = _redis_configuration()
    except redis.ResponseError:
        unseen = "Redis refuses CONFIG, as many hosted ones do, so its settings were not checked."
        hint = "See that it has maxmemory-policy noeviction and appendonly yes."
        return [checks.Info(unseen, hint=hint, id="webhooks.I201")]
    except redis.RedisError:
        # This is no failure, since it may not have been started yet.
        unseen = "Redis cannot be reached, so its settings were not checked."
        return [checks.Info(unseen, hint="Check again once it is running.", id="webhooks.I202")]
    return [
        checks.Warning(problem, hint=hint, id=f"webhooks.{id}")
        for id, problem, hint in _redis_faults(configuration)
    ]


def _redis_configuration() -> dict[str, str]:
    configuration: dict[str, str] = {}
    if not settings.REDIS_URL:
        return configuration
    with redis_client.connect() as client:
        # Before version 7, Redis takes one name at a time.
        for name in ("maxmemory-policy", "save", "appendonly", "appendfsync"):
            configuration |= cast(dict[str, str], client.config_get(name))
    return configuration


def _redis_faults(configuration: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    if (policy := configuration.get("maxmemory-policy", "noeviction")) != "noeviction":
        problem = f"Redis evicts keys at its memory limit ({policy}), and it holds enqueued events."
        yield "W201", problem, "Set maxmemory-policy to noeviction in Redis."
    if configuration.get("appendonly") == "no":
        problem = (
            "Redis keeps only snapshots, so a crash loses the events enqueued since the last one."
            if configuration.get("save")
            else "Redis keeps nothing on disk, so restarting it loses the events enqueued there."
        )
        yield "W202", problem, "Set appendonly to yes in Redis."
    elif configuration.get("appendfsync") == "no":
        problem = "Redis never flushes its log, so a power cut loses recently enqueued events."
        yield "W203", problem, "Set appendfsync to everysec or always in Redis."
