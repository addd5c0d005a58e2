import re

import pytest
from django.test import Client

from merchants.models import AuditEntry
from tests.admin.pages import PRIVATE_DATA
from webhooks.admin.actions import Action, marked
from webhooks.admin.display import list_url, url_of
from webhooks.admin.pages.inbound.provider import ADVICE
from webhooks.admin.site import desk
from webhooks.inbound import counts
from webhooks.inbound.models import Key, LateException, Provider, Receipt, Rule


@pytest.fixture
def changing_urls(late):
    """Every URL of these pages that is not a list or a record."""
    ids = {"id": late.provider_id, "key": Key.objects.get().id, "rule": Rule.objects.get().id}
    urls = []
    for record in (late, late.provider, late.exception):
        page = desk.get_model_admin(type(record))
        urls += [url_of(record, name) for name in marked(page, Action)]
        for route in page.get_urls():
            ours = route.callback.__name__ == "permitted"
            if ours and not route.name.endswith(("_act", "_show")):
                path = re.sub(r"<int:(\w+)>", lambda name: str(ids[name[1]]), str(route.pattern))
                urls.append(list_url(type(record)) + path)
    assert len(urls) == 16
    return urls


@pytest.mark.parametrize("group", ["viewer", "support", "newcomer"])
def test_only_operations_changes_anything(log_in, changing_urls, group):
    staff = log_in(group)
    assert {staff.post(url).status for url in changing_urls} == {403}
    assert {staff.open(url).status for url in changing_urls} == {403}


def test_nothing_changes_without_a_post_and_its_csrf_token(operations, changing_urls):
    logged = AuditEntry.objects.count()
    assert {operations.open(url).status for url in changing_urls} == {200}
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = operations.client.cookies
    assert {strict.post(url).status_code for url in changing_urls} == {403}
    assert AuditEntry.objects.count() == logged


@pytest.mark.parametrize("group", ["viewer", "support", "operations"])
def test_every_link_works_and_no_page_shows_a_key(log_in, group, stripe, late):
    staff, pages = log_in(group), {}
    waiting = {list_url(Provider), list_url(AuditEntry)}
    while waiting := waiting - set(pages):
        url = waiting.pop()
        pages[url] = staff.open(url).shown()
        waiting.update(pages[url].links("/admin/inbound/"))

    assert {url: page.status for url, page in pages.items() if page.status != 200} == {}
    assert {url_of(late), url_of(late.provider), url_of(late.exception)} <= set(pages)
    everywhere = "".join(page.html for page in pages.values())
    key = Key.objects.get()
    for secret in (stripe.secret[6:], key.sealed, key.fingerprint):
        assert secret not in everywhere
    assert (PRIVATE_DATA in everywhere) == (group != "viewer")


def test_staff_in_no_group_see_nothing(log_in, late):
    newcomer = log_in("newcomer")
    places = (Provider, Receipt, LateException, late, late.provider, late.exception)
    assert {newcomer.open(index).status for index in places} == {403}


def test_every_reason_has_advice():
    assert set(ADVICE) == set(counts.REASONS)
