"""What someone finds in `pg_dump`'s output, or in SQLite's files, with no key."""

import base64
import binascii
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from django.apps import apps
from django.db import connection

from testbed.stack import CHECKOUT
from tests import dump
from tests.api.calls import answer
from tests.encryption import flows
from tests.encryption.conftest import reencrypt
from tests.races import committing
from webhooks.models import compression, encrypted
from webhooks.processes import upgrading


@pytest.fixture
def stolen(request):
    """Returns the marks that a copy of the database gives away."""

    def copy():
        settings = connection.settings_dict
        if connection.vendor == "sqlite":
            file = Path(settings["NAME"])
            return b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
        server = request.getfixturevalue("postgres")
        command = [server.programs / "pg_dump", server.url(settings["NAME"])]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def stolen():
        text = b"\n".join(_decoded(copy()))
        return {name for name in flows.MARKS if flows.mark(name).encode() in text}

    return stolen


def _decoded(raw):
    """The bytes, and whatever is only spelt as hex or base64 in them, or only compressed."""
    layers = [raw, *map(binascii.unhexlify, re.findall(rb"\\x((?:[0-9a-f]{2})+)", raw))]
    for text in re.findall(rb"[A-Za-z0-9+/]{24,}", raw):
        layers.append(base64.b64decode(text[: len(text) // 4 * 4]))
    yield from layers
    decompressor = zstandard.ZstdDecompressor(dict_data=compression._DICTIONARY)
    for layer in layers:
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), layer):
            with suppress(zstandard.ZstdError):
                yield decompressor.decompressobj().decompress(layer[frame.start() :][:100_000])


@pytest.fixture
def run_all(platform, shop, receiver, dispatch, stripe):
    return lambda: flows.run_all(platform, shop, receiver, dispatch, stripe)


def everything_read(shop):
    return [
        answer(shop.get(f"/{kind}/{id}"))
        for kind in ("endpoints", "events", "deliveries")
        for id in shop.ids(f"/{kind}")
    ]


@committing
def test_a_dump_holds_no_payload_answer_or_query(run_all, stolen, shop):
    run_all()

    assert stolen() == set()
    assert [name for name in flows.MARKS if not dump.holding(flows.mark(name))] == []


@committing
def test_nothing_is_encrypted_before_format_3_and_reencrypt_then_does_it(
    format_2, run_all, stolen, shop
):
    run_all()
    # A URL that has been replaced is only in a stored answer, and those were always sealed.
    assert stolen() | {"former-query"} == set(flows.MARKS)
    assert dump.readable("encrypted:") | dump.readable("\xffen1") == set()
    before = everything_read(shop)

    upgrading.finish()
    assert everything_read(shop) == before
    assert re.search(r"Encrypted [1-9]\d+ rows", reencrypt("--history"))
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    assert stolen() == set()
    assert everything_read(shop) == before
    assert [name for name in flows.MARKS if not dump.holding(flows.mark(name))] == []
    assert "Encrypted 0 rows" in reencrypt("--history")


def test_the_docs_name_exactly_the_encrypted_columns():
    page = (CHECKOUT / "docs" / "encryption.md").read_text()
    table = page.partition("## Encrypted")[2].partition("## Readable")[0]
    columns = {
        f"{model._meta.db_table}.{field.column}"
        for model in apps.get_models()
        for field in encrypted.fields_of(model)
    }

    assert set(re.findall(r"`(\w+\.\w+)`", table)) == columns | {"webhooks_delivery.first_success"}
