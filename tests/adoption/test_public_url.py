"""When `release` refuses a database, and when `adopt_database` does."""

from io import StringIO

import pytest
from django.core.management import CommandError

from merchants.models import AuditEntry
from tests.adoption.conftest import PRODUCTION, STAGING, manage
from webhooks.adoption import public_url
from webhooks.models import Endpoint, Installation


@pytest.mark.parametrize("url", [STAGING, "http://webhooks.example.com", f"{PRODUCTION}:8443", ""])
def test_release_under_another_url_or_none_names_both_ways_on(run_under, url):
    run_under(url)

    with pytest.raises(CommandError, match=r"adopt_database --moved.*adopt_database --copy"):
        manage("migrate")

    assert public_url.remembered() == PRODUCTION


def test_another_spelling_of_the_url_is_the_same(run_under):
    run_under("HTTPS://Webhooks.Example.com:443")

    assert "No migrations to apply" in manage("migrate")


def test_only_a_release_with_a_url_set_is_remembered(run_under):
    Installation.objects.all().delete()
    manage("migrate", "--check")
    run_under("")
    manage("migrate")
    assert public_url.remembered() == ""

    run_under(STAGING)
    manage("migrate")

    assert public_url.remembered() == STAGING


def test_a_move_changes_only_the_url(run_under, endpoint, publish, dispatch, receiver):
    event = publish()
    run_under("https://new.example.com")

    manage("adopt_database", "--moved")

    manage("migrate")
    dispatch()
    assert [request.event_id for request in receiver.received()] == [str(event.id)]
    change = {"public_url": {"from": PRODUCTION, "to": "https://new.example.com"}}
    assert AuditEntry.objects.get(action="database.moved").detail == change


@pytest.mark.parametrize(
    ("ours", "arguments", "typed", "reason"),
    [
        (STAGING, ["--from", STAGING], "", "and not to"),
        (STAGING, ["--from", ""], "", "and not to"),
        (STAGING, ["--from", "https://[oops"], "", "is not a URL"),
        (STAGING, [], "yes\n", "and not to"),
        (STAGING, [], "", "--from URL"),
        (PRODUCTION, ["--from", PRODUCTION], "", "the original's settings"),
    ],
)
def test_a_copy_must_be_confirmed(run_under, endpoint, monkeypatch, ours, arguments, typed, reason):
    run_under(ours)
    monkeypatch.setattr("sys.stdin", StringIO(typed))

    with pytest.raises(CommandError, match=reason):
        manage("adopt_database", "--copy", *arguments)

    assert Endpoint.objects.get().status == "ACTIVE"
    assert public_url.remembered() == PRODUCTION


@pytest.mark.parametrize("ours", [STAGING, ""])
def test_the_url_can_be_typed(run_under, endpoint, monkeypatch, ours):
    run_under(ours)
    monkeypatch.setattr("sys.stdin", StringIO(f" {PRODUCTION.upper()}/ \n"))

    manage("adopt_database", "--copy")

    assert Endpoint.objects.get().copied
    assert public_url.remembered() == ours
