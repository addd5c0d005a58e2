import gzip
import json
import os
import secrets

import pytest
from django.db import OperationalError, connection, transaction
from django.test import Client

from tests.api.calls import MERCHANT, answer, event, refusal
from tests.races import committing
from webhooks.models import Event


def test_healthz_needs_no_key_and_no_database(client):
    assert answer(client.get("/healthz")) == {"status": "ok"}


@pytest.mark.parametrize("path", ["/nothing", "/endpoints/42", "/endpoints//"])
def test_an_unknown_route_is_a_problem(shop, path):
    refusal(shop.get(path), 404)


def test_a_wrong_method_says_which_are_allowed(shop):
    response = shop.send("PUT", "/endpoints")

    refusal(response, 405)
    assert {"GET", "POST"} <= set(response["Allow"].split(", "))


def test_a_foreign_host_name_is_explained(shop):
    assert "ALLOWED_HOSTS" in refusal(shop.send("GET", "/endpoints", host="other.example"))


def test_an_id_can_be_in_upper_case(shop, endpoint):
    assert answer(shop.get(f"/endpoints/{str(endpoint.id).upper()}/"))["id"] == str(endpoint.id)


@pytest.mark.parametrize("header", ["bearer {}", " Bearer  {} "])
def test_a_pasted_key_works(shop, header):
    answer(shop.send("GET", "/endpoints", authorization=header.format(shop.token)))


@pytest.mark.parametrize("header", ["{}", "Basic {}", "Bearer", "Bearer {}é", "Bearer \0"])
def test_a_malformed_key_is_refused_and_not_repeated(shop, header):
    response = shop.send("GET", "/endpoints", authorization=header.format(shop.token))

    assert shop.token not in refusal(response, 401)
    assert response["WWW-Authenticate"] == "Bearer"


def test_an_ordinary_body_is_limited_to_64_kib(shop):
    refusal(shop.post("/endpoints", description="x" * 65_536), 413, "body")


def test_a_flood_of_parameters_is_refused(shop):
    refusal(shop.get("/events?" + "limit=1&" * 2000))


def test_a_field_in_the_query_is_not_silently_dropped(shop, endpoint):
    response = shop.post(f"/endpoints/{endpoint.id}/rotate-secret?overlap_seconds=0")

    refusal(response, 400, "overlap_seconds")


def failing_with(error):
    def execute(*query):
        raise error

    return connection.execute_wrapper(execute)


def test_a_database_that_is_away_is_a_503(shop):
    with failing_with(OperationalError("could not connect to db.internal")):
        response = shop.get("/endpoints")

    assert "db.internal" not in refusal(response, 503)
    assert int(response["Retry-After"]) > 0


@pytest.fixture
def full_disk(platform, merchant):
    """SQLite's file can grow no more. PostgreSQL raises what it does for a file that cannot."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA max_page_count = 1")
        else:
            cursor.execute(
                "CREATE FUNCTION pg_temp.no_space() RETURNS trigger LANGUAGE plpgsql "
                "AS 'BEGIN RAISE disk_full; END'; "
                "CREATE TRIGGER no_space BEFORE INSERT ON webhooks_event "
                "EXECUTE FUNCTION pg_temp.no_space()"
            )
    yield
    if connection.vendor == "postgresql":
        connection.cursor().execute("DROP FUNCTION pg_temp.no_space CASCADE")
    connection.close()


@committing
def test_publishing_to_a_full_disk_is_a_503(platform, full_disk):
    large = event(data={**event()["data"], "note": secrets.token_hex(50_000)})

    refusal(platform.post("/events", **large), 503)
    refusal(platform.post("/events/batch", events=[large]), 503)
    assert not Event.objects.exists()


@pytest.mark.postgresql
def test_a_database_that_has_become_read_only_is_a_503(platform, merchant):
    answer(platform.get("/merchants"))
    with transaction.atomic():
        connection.cursor().execute("SET LOCAL transaction_read_only = on")

        refusal(platform.post("/events", **event()), 503)
        refusal(platform.post("/merchants/acme/keys"), 503)
        transaction.set_rollback(True)


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("/admin/login/", {"username": "a", "password": "b"}),
        ("/portal/enter/", {"link": "whpl_" + "0" * 64}),
    ],
)
def test_a_page_that_cannot_write_is_a_503(db, path, form):
    with failing_with(OperationalError("database or disk is full")):
        response = Client(raise_request_exception=False).post(path, form)

    assert response.status_code == 503


@pytest.mark.parametrize("coding", ["gzip", "GZIP", "identity, br", "deflate", "zstd"])
def test_a_compressed_body_is_refused_with_the_reason(platform, shop, coding):
    routes = [(platform, "events"), (platform, "events/batch"), (shop, "endpoints")]
    for caller, route in routes:
        response = caller.send("POST", f"/{route}", gzip.compress(b"{}"), content_encoding=coding)

        assert "uncompressed" in refusal(response, 415, "Content-Encoding")
        assert response["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("coding", ["identity", "UTF-8", ""])
def test_a_content_encoding_that_names_no_compression_is_ignored(platform, merchant, coding):
    answer(platform.send("POST", "/events", json.dumps(event()), content_encoding=coding), 202)


def test_a_secret_that_cannot_be_opened_is_a_503(shop, endpoint, receiver, settings):
    settings.WEBHOOKS_ENCRYPTION_KEYS = [os.urandom(32)]

    refusal(shop.post("/verify"), 503)
    assert not receiver.requests


def test_an_unexpected_error_is_logged_and_reveals_nothing(shop, caplog):
    client = Client(raise_request_exception=False)
    with failing_with(ZeroDivisionError("private")):
        response = client.get(f"{MERCHANT}/endpoints", headers={"authorization": "Bearer any"})

    assert "private" not in refusal(response, 500)
    assert "ZeroDivisionError" in caplog.text
