import json
import re
from importlib import import_module

import pytest
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from tests import races
from tests.steps import OWNER, STAFF, publish_many
from webhooks import endpoints
from webhooks.contract import typed_input
from webhooks.health import endpoint_notices, suspension
from webhooks.history import replay
from webhooks.models import Notice
from webhooks.operations import clock_repair
from webhooks.support import leaving

pytestmark = pytest.mark.django_db

MINUTE, HOUR = 60, 3600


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


def counts_emailed():
    bodies = Notice.objects.order_by("id").values_list("body", flat=True)
    return [int(re.search(r"given up on (\d+)", body)[1]) for body in bodies]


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


def test_two_deploys_on_one_day_are_each_reported_with_the_true_count(
    merchant, endpoint, receiver, dispatch, clock
):
    def deploy_answers_404(events):
        receiver.answer(404)
        publish_many(merchant, events)
        dispatch()
        receiver.answer(200)
        publish_many(merchant, 1)
        dispatch()
        endpoint_notices.report_dead_letters()

    deploy_answers_404(39)
    deploy_answers_404(12)
    clock.shift(10 * MINUTE)
    endpoint_notices.report_dead_letters()
    clock.shift(3 * HOUR)
    deploy_answers_404(30)
    deploy_answers_404(21)
    clock.shift(2 * MINUTE)
    endpoint_notices.report_dead_letters()

    assert counts_emailed() == [39, 51, 102]
    _, data = command_in(Notice.objects.latest("id").body)
    assert replay.recover(OWNER, endpoint, typed_input.moment(data["since"], "since")) == 102


def test_a_trickle_of_dead_letters_settles_to_one_email_a_day(dead_letter, clock):
    hours = []
    for hour in range(80):
        before = Notice.objects.count()
        dead_letter()
        clock.shift(3 * MINUTE)
        hours += [hour] * (emails_after_the_job() - before)
        clock.shift(57 * MINUTE)

    assert hours == [0, 1, 2, 6, 30, 54, 78]


def test_dead_letters_that_never_let_up_are_reported_daily(dead_letter, clock):
    for hours in (0, 23, 1):
        clock.shift(hours * HOUR)
        dead_letter()
        endpoint_notices.report_dead_letters()

    assert counts_emailed() == [1, 3]


def test_nothing_is_repeated_and_calm_days_bring_prompt_emails_back(dead_letter, clock):
    for _ in range(4):
        dead_letter()
        clock.shift(5 * HOUR)
        endpoint_notices.report_dead_letters()
    clock.shift(48 * HOUR)
    assert emails_after_the_job() == 4

    for _ in range(2):
        dead_letter()
        clock.shift(10 * MINUTE)
        endpoint_notices.report_dead_letters()
    assert counts_emailed() == [1, 2, 3, 4, 5, 6]


def test_a_clock_that_was_put_back_hides_no_dead_letter(dead_letter, clock):
    clock.shift(240 * HOUR)
    dead_letter()
    endpoint_notices.report_dead_letters()
    clock.shift(-240 * HOUR)
    clock_repair.repair()
    dead_letter()

    assert emails_after_the_job() == 2


def test_a_merchants_endpoints_share_their_emails(
    make_endpoint, make_merchant, dead_letter, publish, dispatch, clock
):
    other = make_merchant("other")
    make_endpoint(merchant=other)
    dead_letter()
    endpoint_notices.report_dead_letters()
    for _ in range(3):
        make_endpoint()
        dead_letter()
        assert emails_after_the_job() == 1
    publish(merchant=other)
    dispatch()
    assert emails_after_the_job() == 2

    clock.shift(10 * MINUTE)
    assert emails_after_the_job() == 3
    body = Notice.objects.latest("id").body
    assert sorted(re.findall(r"given up on (\d+)", body)) == ["1", "2", "3", "4"]
    assert len(set(re.findall(r"/endpoints/(\S+)/recover", body))) == 4


def test_the_suspension_email_does_not_hide_dead_letters(
    merchant, endpoint, receiver, dispatch, settings
):
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0
    receiver.answer(404)
    publish_many(merchant, 50)
    dispatch()

    suspension.suspend_unhealthy()

    body = Notice.objects.get().body
    assert "Nothing is lost" not in body
    assert "given up on 50 events" in body
    _, data = command_in(body[body.index("given up") :])
    assert replay.recover(OWNER, endpoint, typed_input.moment(data["since"], "since")) == 50


def test_a_merchant_that_is_deleted_while_we_count_gets_no_email(
    merchant, dead_letter, monkeypatch
):
    def count_then_delete(endpoint, count=replay.missed):
        missed = count(endpoint)
        leaving.delete(STAFF, merchant.id)
        return missed

    dead_letter()
    monkeypatch.setattr(replay, "missed", count_then_delete)

    assert emails_after_the_job() == 0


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


def test_an_upgrade_repeats_no_email_and_hides_no_later_dead_letter(dead_letter, clock):
    name = "0023_notice_outcomes_and_reports"
    apps = MigrationLoader(None).project_state(("webhooks", name)).apps
    dead_letter()
    apps.get_model("webhooks", "EndpointState").objects.update(dead_reported_at=timezone.now())

    import_module(f"webhooks.migrations.{name}").keep_what_was_reported(apps, None)

    clock.shift(48 * HOUR)
    assert emails_after_the_job() == 0
    dead_letter()
    assert emails_after_the_job() == 1


def test_a_deleted_endpoint_is_not_reported(endpoint, dead_letter):
    dead_letter()
    endpoints.delete(OWNER, endpoint)

    assert emails_after_the_job() == 0
