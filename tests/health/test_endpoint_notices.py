import json
import re

import pytest

from tests import races
from tests.steps import OWNER, publish_many
from webhooks import endpoints
from webhooks.contract import typed_input
from webhooks.health import endpoint_notices, suspension
from webhooks.history import replay
from webhooks.models import Notice

pytestmark = pytest.mark.django_db

HOUR = 3600


@pytest.fixture
def dead_letter(endpoint, receiver, publish, dispatch):
    def make():
        receiver.answer(404)
        publish()
        dispatch()

    return make


def emails_after_the_job():
    endpoint_notices.report_dead_letters()
    return Notice.objects.count()


def command_in(body):
    url, data = re.search(r"curl -X POST (\S+) .* -d '(.*?)'", body, re.DOTALL).groups()
    return url, json.loads(data)


def test_the_suspension_email_says_where_why_how_many_and_what_to_run(
    merchant, endpoint, receiver, dispatch, settings
):
    settings.WEBHOOKS_PUBLIC_URL = "https://webhooks.example"
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0
    endpoints.update(
        OWNER, endpoint, url=receiver.url("/in?private=1"), description="R&D <{{ x }}>"
    )
    receiver.answer(*[503] * 48, 403)
    publish_many(merchant, 50)
    dispatch()
    publish_many(merchant, 3)

    suspension.suspend_unhealthy()

    notice = Notice.objects.get(merchant=merchant)
    assert notice.subject == "Webhooks to 127.0.0.1 are suspended"
    assert f"{receiver.url('/in')}\n    R&D <{{{{ x }}}}>\n" in notice.body
    assert re.search(r"503 Service Unavailable.*\(48 times\)\n.*403.*\(2 times\)", notice.body)
    assert "53 deliveries are held" in notice.body
    assert command_in(notice.body) == (
        "https://webhooks.example/v1/merchants/webhooks/verify",
        {"endpoint_id": str(endpoint.id)},
    )


@races.committing
def test_the_command_in_the_dead_letter_email_recovers_them_all(endpoint, dead_letter):
    dead_letter()
    dead_letter()

    races.at_once(emails_after_the_job, emails_after_the_job)

    body = Notice.objects.get().body
    url, data = command_in(body)
    assert "given up on 2 events" in body
    assert url.endswith(f"/endpoints/{endpoint.id}/recover")
    assert replay.recover(OWNER, endpoint, typed_input.moment(data["since"], "since")) == 2


def test_dead_letters_are_reported_once_a_day_and_only_if_there_are_new_ones(dead_letter, clock):
    assert emails_after_the_job() == 0
    dead_letter()
    assert emails_after_the_job() == 1

    clock.shift(23 * HOUR)
    dead_letter()
    assert emails_after_the_job() == 1
    clock.shift(HOUR)
    assert emails_after_the_job() == 2

    clock.shift(48 * HOUR)
    assert emails_after_the_job() == 2


def test_a_dead_letter_that_was_recovered_in_time_neither_sends_nor_delays_an_email(
    endpoint, receiver, dead_letter, dispatch
):
    dead_letter()
    receiver.answer(200)
    replay.recover(OWNER, endpoint, replay.window_start())
    dispatch()
    assert emails_after_the_job() == 0

    dead_letter()
    assert emails_after_the_job() == 1


def test_a_deleted_endpoint_is_not_reported(endpoint, dead_letter):
    dead_letter()
    endpoints.delete(OWNER, endpoint)

    assert emails_after_the_job() == 0
