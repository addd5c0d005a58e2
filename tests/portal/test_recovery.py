from datetime import timedelta

import pytest
from django.utils import timezone

from tests.steps import publish_many, statuses, suspend


@pytest.fixture
def suspended(endpoint, merchant, receiver, dispatch):
    """With two dead letters, and three events held."""
    receiver.answer(404)
    publish_many(merchant, 2)
    dispatch()
    suspend(endpoint)
    publish_many(merchant, 3)
    return endpoint


def test_the_banner_says_what_failed_and_how_much_is_held(owner, suspended):
    for page in (owner.open("endpoints"), owner.open("endpoint", suspended)):
        assert "2× The endpoint answered 404 Not Found" in page
        assert "We are holding 3 events" in page


def test_a_failed_ping_shows_the_answer_and_releases_nothing(owner, suspended):
    page = owner.post("verify", suspended)
    assert "still suspended" in page
    assert "Check the URL's path" in page
    assert statuses() == {"DEAD": 2, "HELD": 3}


def test_the_drain_counts_only_what_was_held_and_calls_no_dead_letter_delivered(
    owner, suspended, receiver, dispatch, publish
):
    receiver.answer(200, 200, 410, 200)
    assert "0 of 3 delivered · 3 waiting" in owner.post("verify", suspended)
    assert "Watch the progress" in owner.open("endpoint", suspended)
    dispatch()
    publish()

    page = owner.open("drain", suspended)

    assert "2 of 3 delivered · 1 new dead letter" in page
    assert "3 events could not be delivered" in page
    assert "3 events queued" in owner.open("recover", suspended).submit()
    dispatch()
    assert statuses() == {"DEAD": 3, "DELIVERED": 6}
    assert "could not be delivered" not in owner.open("endpoint", suspended)


def test_verifying_a_disabled_endpoint_does_not_enable_it(owner, suspended, receiver):
    owner.post("disable", suspended)
    receiver.answer(200)

    page = owner.post("verify", suspended)

    assert "is disabled" in page
    assert "is suspended" not in page
    assert statuses() == {"DEAD": 2, "HELD": 3}


def test_the_recovery_form_starts_at_the_first_dead_letter(owner, suspended):
    question = owner.open("recover", suspended)
    assert "has missed nothing" in question.submit(type="payment.failed")
    assert "2 events queued and held, because the endpoint is suspended" in question.submit()


def test_recovery_keeps_to_the_replay_window(owner, endpoint):
    page = owner.post("recover", endpoint, since=timezone.now() - timedelta(days=31))
    assert (page.status, "more than 30 days ago" in page) == (400, True)
