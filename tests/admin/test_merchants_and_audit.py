import re

from django.test import Client

from merchants import api_keys
from merchants.models import ApiKey, AuditEntry, Merchant
from tests import steps
from tests.admin.pages import last_change
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.models import BulkJob, EventType, RejectedPublish

NEW = f"{list_url(Merchant)}-/new/"


def secret_on(page):
    return re.search(r'id="secret"[^>]*>([^<]+)<', page.html)[1]


def test_operations_creates_a_merchant_its_key_and_a_portal_link(operations):
    typed = {"id": " 007 ", "name": "Corner Shop", "email": "dev@shop.example"}
    assert operations.open(NEW).submit(**typed).path == url_of(Merchant(id="007"))
    merchant = Merchant.objects.get(id="007")

    form = operations.open(url_of(merchant, "issue_key"))
    token, again = (secret_on(form.submit(name="Till", read_only="on")) for _ in range(2))
    link = secret_on(operations.press(merchant, "invite", user="dev@shop.example"))

    key = api_keys.recognise(token)
    assert (key.merchant, key.read_only, again, ApiKey.objects.count()) == (
        merchant,
        True,
        token,
        1,
    )
    assert last_change() == ("operations", "portal.invited", "007")
    assert "Corner Shop" in Client().post("/portal/enter/", {"link": link}, follow=True).text
    assert "“Id” is taken" in operations.open(NEW).submit(**typed)
    assert "without slashes" in operations.open(NEW).submit(**typed | {"id": "a/b"})
    assert "in the past" in operations.press(merchant, "issue_key", expires_at="2020-01-01")


def test_support_cannot_let_anyone_in(support, merchant):
    pages = support.open(NEW), *(support.press(merchant, name) for name in ("issue_key", "invite"))

    assert [page.status for page in pages] == [403] * 3


def test_the_log_is_filtered_by_person_action_and_date(support, operations, endpoint, clock):
    support.press(endpoint, "disable", reason="Asked")
    operations.press(endpoint, "enable")
    today = AuditEntry.objects.latest("id").created_at.date()

    def listed(**filters):
        page = support.open(AuditEntry, **filters)
        return re.findall(r"<tr><td><div [^>]+><a [^>]+>([^<]+)", page.html)

    assert listed(person="SUPPORT") == listed(action="Endpoint disabled") == ["Endpoint disabled"]
    assert listed(action="endpoint.enabled", since=today, until=today) == ["Endpoint enabled"]
    assert listed(until="2020-01-01") == listed(person="support", action="enabled") == []


def test_an_entry_links_to_what_it_names_for_those_who_may_see_it(
    operations, viewer, dead_letter, endpoint, key, reject
):
    reject("task-1")
    rejected, version = RejectedPublish.objects.get(), EventType.objects.first()
    operations.press(rejected, "dismiss")
    operations.press(dead_letter, "replay")
    operations.press(dead_letter.event, "redeliver")
    operations.open(url_of(version).replace("change", "edit")).submit(description="Reworded.")
    operations.replay_all(DeadLetter)
    AuditEntry.objects.create(action="endpoint.updated", target="not an id", actor=steps.STAFF.name)
    named = (
        rejected,
        dead_letter,
        dead_letter.event,
        version,
        endpoint,
        BulkJob.objects.get(),
        key,
    )

    assert set(map(url_of, named)) <= set(operations.open(AuditEntry).links())
    assert url_of(key) not in viewer.open(AuditEntry).links()
