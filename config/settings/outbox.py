"""The publishers' databases that `start outbox` reads events from."""

import re

from psycopg2 import ProgrammingError
from psycopg2.extensions import parse_dsn

from config import postgresql
from config.settings.environment import read, server_url

# A URL can hold commas of its own, in its password and between its hosts.
_BETWEEN_URLS = re.compile(r"[,\s]+(?=\w+://|$)")


def _parameters(url: str) -> dict[str, str]:
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError
    try:
        given: dict[str, str] = parse_dsn(url)
    except ProgrammingError:
        raise ValueError from None
    # With an unencoded / or @ in the password, libpq takes a part of it for one of these, which
    # are shown to operators.
    host, port, database = (given.get(name, "") for name in ("host", "port", "dbname"))
    if not host or not database or "@" in host + database or not re.fullmatch("[0-9,]*", port):
        raise ValueError
    return given


def _by_name(text: str) -> dict[str, dict[str, str | int]]:
    outboxes: dict[str, dict[str, str | int]] = {}
    for url in dict.fromkeys(filter(None, _BETWEEN_URLS.split(text))):
        given = _parameters(url)
        name = f"{given['host']}:{given.get('port', '').strip(',') or 5432}/{given['dbname']}"
        if name in outboxes:  # One database can have an outbox in each of its schemas.
            name += f"#{len(outboxes) + 1}"
        among = {"target_session_attrs": "read-write"} if "," in given["host"] else {}
        outboxes[name] = {**postgresql.TIME_OUTS, **among, **given}
    return outboxes


# libpq's parameters for each outbox, by a name that is safe to show. The URLs themselves are not
# kept, since Django's error reports would show them. They hide a value whose key is `password`.
WEBHOOKS_OUTBOXES = read("WEBHOOKS_OUTBOX_URLS", server_url(_by_name, postgresql.EXAMPLE_URL))
