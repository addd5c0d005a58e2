"""The database, and the keys that protect what is in it."""

import base64
import sqlite3
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured
from psycopg2 import ProgrammingError
from psycopg2.extensions import parse_dsn

from config import data_folder, postgresql
from config.settings.environment import DEMO, each, read, server_url
from config.settings.vault import WEBHOOKS_KEY_SERVICE

WEBHOOKS_DATA_DIR = read("WEBHOOKS_DATA_DIR", Path, "var").resolve() / ("demo" if DEMO else "")

# The first with `RETURNING`, which our statements and the embedded broker use.
_OLDEST_SQLITE = (3, 35)


def _hosts(url: str) -> dict[str, str]:
    """As libpq reads them. django-environ would give one host's port to the others."""
    try:
        parts = parse_dsn(url)
    except ProgrammingError:
        raise ValueError from None
    return {"HOST": parts["host"], "PORT": parts.get("port", "")}


_url = read("DATABASE_URL", str)
if _url:
    _parse = server_url(environ.Env.db_url_config, postgresql.EXAMPLE_URL)
    _database = read("DATABASE_URL", _parse)
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": data_folder.create(WEBHOOKS_DATA_DIR) / "webhooks.sqlite3",
    }

if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _options = {
        "init_command": "PRAGMA journal_mode = WAL",
        # Take the write lock up front: upgrading a read lock fails without waiting.
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
elif _database.get("ENGINE") == "django.db.backends.postgresql":
    _database["ENGINE"] = "config.postgresql"
    _options = {**postgresql.TIME_OUTS}
    if "," in _database["HOST"]:
        _database |= read("DATABASE_URL", server_url(_hosts, postgresql.EXAMPLE_URL))
        _options["target_session_attrs"] = "read-write"
else:
    raise ImproperlyConfigured("DATABASE_URL must start with postgresql:// or sqlite://.")

_uses_sqlite = _database["ENGINE"] == "django.db.backends.sqlite3" or not read("REDIS_URL", str)
if _uses_sqlite and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
    raise ImproperlyConfigured(
        f"SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later is needed, and this Python has "
        f"{sqlite3.sqlite_version}. Use a Python with a newer one or, outside the demo, set "
        "DATABASE_URL and REDIS_URL to run on PostgreSQL and Redis."
    )

DATABASES = {
    "default": {
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        # A pooler in transaction mode would send the next fetch to another connection.
        "DISABLE_SERVER_SIDE_CURSORS": True,
        **_database,
        "OPTIONS": _options | _database.get("OPTIONS", {}),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"


def _key(variable: str, size: int) -> str:
    if value := read(variable, str):
        return value
    if _url:
        raise ImproperlyConfigured(
            f"{variable} is required when DATABASE_URL is set, because every machine needs the "
            f"same one. Make it with: openssl rand -base64 {size}"
        )
    return data_folder.key(WEBHOOKS_DATA_DIR / variable.lower())


def _encryption_key(text: str) -> bytes:
    key = base64.b64decode(text, validate=True)
    if len(key) != 32:
        raise ValueError("each key must be base64 of 32 bytes (openssl rand -base64 32)")
    return key


SECRET_KEY = _key("SECRET_KEY", 48)  # `check --deploy` wants 50 characters.
_needs_no_ring = _url and WEBHOOKS_KEY_SERVICE == "vault"
WEBHOOKS_ENCRYPTION_KEYS = read(
    "WEBHOOKS_ENCRYPTION_KEYS",
    each(_encryption_key),
    "" if _needs_no_ring else _key("WEBHOOKS_ENCRYPTION_KEYS", 32),
)
if WEBHOOKS_KEY_SERVICE == "ring" and not WEBHOOKS_ENCRYPTION_KEYS:
    raise ImproperlyConfigured("WEBHOOKS_ENCRYPTION_KEYS is not valid: it lists no key")
