"""No admin page gives a payload, request or answer without an entry in the audit log."""

import html
import re

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError, transaction
from django.test import Client

from merchants import audit
from merchants.models import AuditEntry
from tests.admin.pages import Page
from tests.who_saw_what import markers
from tests.who_saw_what.markers import markers_in, recorded
from webhooks.admin.display import list_url, url_of
from webhooks.admin.site import desk

BEHIND_SHOW = {
    "event": {markers.PAYLOAD},
    "delivery": {markers.PAYLOAD, markers.REQUEST, markers.ANSWER, markers.ANSWER_HEADER},
    "rejected": {markers.REJECTED},
    "receipt": {markers.PROVIDERS},
    "notice": {markers.ANSWER},
}


def show_url(record):
    return url_of(record).replace("/change/", "/show/")


def test_every_page_and_button_that_gives_a_marker_is_a_recorded_show_or_export(root, marked):
    """It follows every link and sends every form as it stands, and then undoes what that did."""
    searches = ["pay_1", str(marked.event.id), str(marked.delivery.id), "acme", "evt_late"]
    starts = ["/admin/", *map(list_url, desk._registry)]
    waiting = [("get", url, ()) for url in starts + [f"/admin/search/?q={q}" for q in searches]]
    visited, seen = set(), set()
    while waiting:
        method, url, form = waiting.pop()
        # A chart has a link for each bar, and they differ only in their filters' values.
        kind = method, url if "/search/" in url else re.sub("=[^&]*", "", url)
        if kind in visited or not url.startswith("/admin/") or "logout" in url:
            continue
        visited.add(kind)
        with transaction.atomic():
            with recorded() as entries:
                response = getattr(root.client, method)(url, form or None, follow=True)
                found = markers_in(response)
            transaction.set_rollback(True)
        assert response.status_code < 500, url
        if found:
            assert [entry.actor for entry in entries] == ["root"], (method, url, found)
            assert "/export/" in url or (method, url[-6:]) == ("post", "/show/"), (url, found)
        else:
            assert "payload.read" not in [entry.action for entry in entries], url
        seen |= found
        if method == "get" and not response.streaming:
            page = Page(response)
            waiting += [("get", link, ()) for link in page.links()]
            for tag in re.findall(r'<form [^>]*method="post"[^>]*>', page.html):
                action = re.search(r'action="([^"#]+)', tag)
                waiting.append(("post", html.unescape(action[1]) if action else url, page.fields))

    assert seen == set().union(*BEHIND_SHOW.values())
    assert ("post", url_of(marked.delivery.endpoint, "verify")) in visited


@pytest.mark.parametrize("name", BEHIND_SHOW)
def test_show_gives_it_once_and_names_who_saw_what(support, marked, name):
    record = getattr(marked, name)
    with recorded() as entries:
        before = support.open(record)
        bookmarked = support.open(show_url(record))
        shown = support.post(show_url(record))
        after = support.open(record)

    assert ">Show</button>" in before.html
    assert markers_in(shown.response) == BEHIND_SHOW[name]
    assert "no-store" in shown.response["Cache-Control"]
    assert not [page for page in (before, bookmarked, after) if markers_in(page.response)]
    [entry] = entries
    assert (entry.actor_kind, entry.actor) == ("staff", "support")
    assert entry.merchant_id == ("shop" if name == "receipt" else "acme")
    assert support.open(entry).links(url_of(record))
    if name in ("event", "delivery"):
        assert support.open(AuditEntry, event=marked.event.id).links(url_of(entry))


@pytest.mark.parametrize("name", BEHIND_SHOW)
def test_a_viewer_has_no_button_and_their_refusal_is_recorded(viewer, marked, name):
    record = getattr(marked, name)

    assert ">Show</button>" not in viewer.open(record).html
    refused = viewer.post(show_url(record))

    assert (refused.status, markers_in(refused.response)) == (403, set())
    entry = AuditEntry.objects.latest("id")
    assert (entry.actor, entry.action, entry.target) == ("viewer", "access.refused", refused.path)


def test_another_site_cannot_press_show(support, marked):
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.get(username="support"))

    with recorded() as entries:
        response = client.post(show_url(marked.event))

    assert (response.status_code, entries) == (403, [])


def test_nothing_is_shown_if_it_cannot_be_recorded(support, platform, marked, monkeypatch):
    def fail(*args, **detail):
        raise OperationalError("connection refused")

    monkeypatch.setattr(audit, "record", fail)
    support.client.raise_request_exception = False

    for response in (
        support.client.post(show_url(marked.event)),
        platform.get(f"/events/{marked.event.id}"),
    ):
        assert (response.status_code, markers_in(response)) == (503, set())


def test_reads_do_not_crowd_out_a_records_changes(support, marked):
    support.press(marked.event, "redeliver")
    for _ in range(11):
        support.post(show_url(marked.event))

    assert "Event redelivered" in support.open(marked.event)


def test_the_page_filters_exactly_and_exports_what_matches(support, marked):
    for name in ("ann", "joanna"):
        audit.record(audit.Actor.staff(name), "dead_letters.started", marked.event.id, None)
    filters = {"person": "ann", "action": "replay", "target": str(marked.event.id).upper()}

    page = support.open(AuditEntry, **filters)
    [export] = page.links("/export/")

    assert ("1 in all" in page, "Replay dead letters: started" in page) == (True, True)
    _, row = b"".join(support.client.get(export)).decode().splitlines()
    assert '"ann","dead_letters.started"' in row
    assert AuditEntry.objects.latest("id").action == "audit_log.exported"
