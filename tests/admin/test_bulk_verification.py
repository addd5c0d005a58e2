import re
import threading

import pytest
from django.db import connection

from testbed import Answer, wait_until
from tests import races, steps
from tests.admin.pages import last_change
from webhooks import endpoints
from webhooks.admin.display import list_url
from webhooks.health import pings
from webhooks.models import BulkJob, Endpoint, Secret
from webhooks.support import jobs, verification

VERIFY = f"{list_url(Endpoint)}verify/"


@pytest.fixture
def suspended(make_endpoint, receiver):
    def suspended(path, answer=200, **options):
        receiver.answer(answer, path=path)
        endpoint = make_endpoint(receiver.url(path), **options)
        steps.suspend(endpoint)
        return endpoint

    return suspended


def offered(question):
    return re.findall(r'name="endpoints" value="([^"]+)"', question.html)


def confirm(staff, question, url):
    return staff.post(url, endpoints=offered(question))


def test_all_suspended_endpoints_are_verified_and_each_has_its_result(
    support, suspended, make_endpoint, receiver, publish
):
    make_endpoint(receiver.url("/healthy"))
    mended, broken = suspended("/mended"), suspended("/broken", 503)
    disabled = suspended("/disabled", enabled=False)
    publish()
    [url] = support.open(Endpoint).links("/verify/")

    question = support.open(url)
    assert "Ping 3 endpoints?" in question
    progress = confirm(support, question, url)
    assert last_change()[:2] == ("support", "verification.started")
    assert "0 of 3" in progress
    jobs.run()

    assert dict(Endpoint.objects.exclude(status="ACTIVE").values_list("id", "status")) == {
        broken.id: "SUSPENDED_UNHEALTHY",
        disabled.id: "DISABLED",
    }
    assert steps.statuses(endpoint=mended) == {"PENDING": 1}
    assert sorted(each.path for each in receiver.requests) == ["/broken", "/disabled", "/mended"]
    results = support.open(progress.path)
    assert "2 answered 1 failed" in results
    assert "3 of 3" in results
    assert "The endpoint answered 503" in results
    assert "Released 1 held delivery" in results


def test_a_selection_is_what_the_filters_match_less_what_is_unticked(
    support, suspended, make_merchant, receiver
):
    ticked, _ = suspended("/ticked"), suspended("/unticked")
    suspended("/other", merchant=make_merchant("other"))
    url = support.open(Endpoint, merchant="acme").links("/verify/?merchant")[0]
    assert len(offered(support.open(url))) == 2

    assert "Tick at least one" in support.post(url)
    support.post(url, endpoints=[ticked.id])
    jobs.run()

    assert [request.path for request in receiver.requests] == ["/ticked"]


def test_too_many_to_tick_are_all_verified(support, suspended, monkeypatch):
    monkeypatch.setattr("webhooks.admin.bulk_verification.MOST_TO_TICK", 1)
    suspended("/a"), suspended("/b")
    assert offered(support.open(VERIFY)) == []

    support.post(VERIFY, all="yes")
    jobs.run()

    assert not Endpoint.objects.exclude(status="ACTIVE")


def test_a_viewer_or_a_bad_filter_starts_nothing(viewer, support, suspended):
    suspended("/a")

    assert viewer.post(VERIFY, all="yes").status == 403
    assert "No merchant has" in support.post(f"{VERIFY}?merchant=acmee", all="yes")
    assert not BulkJob.objects.exists()


def test_an_endpoint_that_cannot_be_pinged_does_not_stop_the_rest(support, suspended):
    deleted, keyless, _ = suspended("/deleted"), suspended("/keyless"), suspended("/fine")
    job = jobs.verify(steps.STAFF, Endpoint.objects.all())
    endpoints.delete(steps.OWNER, deleted)
    Secret.objects.filter(endpoint=keyless).delete()

    jobs.run()

    page = support.open(job)
    assert "1 answered 0 failed 2 skipped" in page
    assert "Finished" in page


def test_a_stopped_job_pings_no_more(support, suspended, receiver, monkeypatch):
    monkeypatch.setattr(verification, "STEP", 1)
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)
    suspended("/a"), suspended("/b")
    job = jobs.verify(steps.STAFF, Endpoint.objects.all())
    jobs.run()

    assert "Not pinged" in support.press(job, "stop")
    jobs.run()

    assert len(receiver.requests) == 1


@races.committing
@pytest.mark.usefixtures("long_attempts")
def test_slow_endpoints_are_pinged_together_once_and_in_no_transaction(
    suspended, receiver, monkeypatch
):
    gate, real, in_transaction = threading.Event(), pings.ping_all, []
    for number in range(18):
        suspended(f"/{number}", Answer(gate=gate))
    jobs.verify(steps.STAFF, Endpoint.objects.all())

    def noting(targets):
        in_transaction.append(connection.in_atomic_block)
        return real(targets)

    monkeypatch.setattr(pings, "ping_all", noting)
    run = races.elsewhere(jobs.run)
    # No ping is answered until all of them have arrived.
    wait_until(lambda: len(receiver.requests) == 18 or run.done())
    jobs.run()
    gate.set()
    run.result(60)

    assert (len(receiver.requests), in_transaction) == (18, [False])
    assert not Endpoint.objects.exclude(status="ACTIVE")
