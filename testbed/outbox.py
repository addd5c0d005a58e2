"""A publisher's database, with the outbox table and the reader's login that the guide sets up."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg2

from testbed.postgres import Postgres, query
from testbed.stack import CHECKOUT


def guides_examples(language: str) -> list[str]:
    guide = (CHECKOUT / "docs" / "platform-guide.md").read_text()
    section = guide.split("\n## Publish inside your transaction\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


class Outbox:
    """`owner_url` is the publisher's. `url` is for the reader, who may only SELECT and DELETE."""

    PASSWORD = "choose-a-password"
    INSERT = "INSERT INTO webhook_outbox (event) SELECT unnest(%s::text[])"

    def __init__(self, server: Postgres, options: str = "", *, table: bool = True) -> None:
        self.server, self.database = server, f"shop_{uuid.uuid4().hex[:12]}"
        query(server.url(), f"CREATE DATABASE {self.database} TEMPLATE template0 {options}")
        self.owner_url, self.role = server.url(self.database), f"{self.database}_reader"
        self.name = f"127.0.0.1:{server.port}/{self.database}"
        self.url = f"postgresql://{self.role}:{self.PASSWORD}@{self.name}"
        if table:
            self.query(guides_examples("sql")[0])
            self.add_login()

    def add_login(self) -> None:
        """A role belongs to the whole server, so each outbox's has a name of its own."""
        self.query(guides_examples("sql")[1].replace("webhook_reader", self.role))

    def query(self, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
        return query(self.owner_url, sql, parameters)

    def insert(self, *events: object) -> None:
        with self.uncommitted(*events):
            pass

    @contextmanager
    def uncommitted(self, *events: object) -> Iterator[Any]:
        """Insert these, as JSON unless they are text, and commit when the block ends."""
        texts = [event if isinstance(event, str) else json.dumps(event) for event in events]
        connection = psycopg2.connect(self.owner_url, connect_timeout=10, client_encoding="UTF8")
        with closing(connection), connection, connection.cursor() as cursor:
            cursor.execute(self.INSERT, [texts])
            yield connection

    def waiting(self) -> int:
        return self.query("SELECT count(*) FROM webhook_outbox")[0][0]
