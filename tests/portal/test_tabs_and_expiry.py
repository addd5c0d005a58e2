"""One browser with several links, taps and tabs, and sessions that end under a form."""

import re

import pytest
from django.test import Client

from merchants import audit
from merchants.models import AuditEntry
from tests.admin.pages import Page
from tests.api.calls import answer, refusal
from tests.portal.visitor import ENTER, link_for
from webhooks.models import Endpoint
from webhooks.portal import cookies, visits

DASHBOARD = "https://app.acme.example"


def new_browser(origin="http://testserver"):
    return Client(enforce_csrf_checks=True, headers={"Origin": origin})


@pytest.fixture
def browser(db, loopback):
    return new_browser()


def enter(browser, link):
    return Page(browser.get(ENTER)).submit(link=link)


def click(page, path):
    return Page(page.response.client.get(page.links(path)[0]))


def sessions(browser):
    return [c for name, c in browser.cookies.items() if name.startswith("portal") and c.value]


def test_a_second_tap_gets_the_session_whose_answer_the_browser_dropped(browser, merchant, clock):
    link, page = link_for(merchant), Page(browser.get(ENTER))
    form = page.fields | {"link": link}
    assert new_browser().post(ENTER, form).status_code == 302

    assert "Shop acme" in page.submit(link=link)

    assert AuditEntry.objects.filter(action="portal.entered").count() == 1
    assert "has been used" in enter(new_browser(), link)
    clock.shift(visits.SECOND_TAP)
    assert new_browser().post(ENTER, form).status_code == 403


def test_a_form_outlives_a_second_link_for_its_merchant(browser, merchant, receiver, clock):
    first, second = Page(browser.get(ENTER)), Page(browser.get(ENTER))
    form = click(first.submit(link=link_for(merchant)), "/new/")
    [replaced] = sessions(browser)
    assert "Shop acme" in second.submit(link=link_for(merchant))
    clock.shift(visits.REPLACED_SESSION_LIFE)

    assert "The endpoint is added" in form.submit(url=receiver.url())

    [visit] = visits.opened_with({"replaced": replaced.value}).values()
    assert not visit.is_open


def test_each_tab_stays_with_its_own_merchant(browser, merchant, make_merchant, receiver):
    ours = enter(browser, link_for(merchant))
    typed_by_hand = Page(browser.get("/portal/endpoints/new/"))
    theirs = enter(browser, link_for(make_merchant("b")))

    click(ours, "/new/").submit(url=receiver.url("/acme"))
    click(theirs, "/new/").submit(url=receiver.url("/b"))
    action = re.findall(r'<form [^>]*action="([^"]+)"', typed_by_hand.html)[-1]
    browser.post(action, typed_by_hand.fields | {"url": receiver.url("/acme")})

    assert "does not say which" in typed_by_hand.submit(url=receiver.url("/acme"))
    owners = [(each.merchant_id, each.url.rpartition("/")[2]) for each in Endpoint.objects.all()]
    assert sorted(owners) == [("acme", "acme"), ("acme", "acme"), ("b", "b")]


def test_a_form_whose_merchant_signed_out_does_not_act_on_another(
    browser, merchant, make_merchant, receiver
):
    ours = enter(browser, link_for(merchant))
    form = click(ours, "/new/")
    theirs = enter(browser, link_for(make_merchant("b")))
    browser.post(f"{ours.path}leave/")

    assert "has ended, so nothing was changed" in form.submit(url=receiver.url())

    assert not Endpoint.objects.exists()
    assert click(theirs, "/new/").status == 200


def test_a_browser_holds_only_so_many_sessions(browser, make_merchant):
    tabs = [enter(browser, link_for(make_merchant(f"m{n}"))) for n in range(11)]

    assert len(sessions(browser)) == cookies.MOST_SESSIONS
    assert [browser.get(tab.path).status_code for tab in tabs] == [403, *[200] * 10]


def test_what_was_typed_outlives_the_session(browser, merchant, receiver, clock, settings):
    settings.WEBHOOKS_DASHBOARD_URL = f"{DASHBOARD}/{{merchant_id}}"
    form, typed = click(enter(browser, link_for(merchant)), "/new/"), '<b> "Orders" & more'
    clock.shift(visits.SESSION_LIFE)

    ended = form.submit(url=receiver.url(), description=typed).submit()

    assert "Your session for Shop acme has ended, so nothing was changed" in ended
    assert ended.links(DASHBOARD) == [f"{DASHBOARD}/acme"]
    enter(browser, visits.invite(audit.SYSTEM, merchant, read_only=True).url)
    only_looking = ended.submit()
    assert "read-only link" in only_looking
    enter(browser, link_for(merchant))
    assert "The endpoint is added" in only_looking.submit()
    assert Endpoint.objects.get().description == typed


def test_what_was_typed_outlives_a_lost_token_and_a_rate_limit(browser, merchant, settings):
    form = click(enter(browser, link_for(merchant)), "/notices/")
    del browser.cookies["csrftoken"]
    out_of_date = form.submit(addresses="dev@acme.example")
    settings.WEBHOOKS_API_RATE_PER_SECOND = 0
    limited = out_of_date.submit()
    settings.WEBHOOKS_API_RATE_PER_SECOND = 100

    assert (out_of_date.status, limited.status) == (403, 429)
    assert "Saved." in limited.submit()
    merchant.refresh_from_db()
    assert merchant.notice_addresses == ["dev@acme.example"]


@pytest.mark.parametrize("origin", ["https://other.example", "null", DASHBOARD])
def test_another_sites_form_is_neither_taken_nor_offered_again(browser, merchant, settings, origin):
    settings.WEBHOOKS_PORTAL_ORIGINS = [DASHBOARD]
    home = enter(browser, link_for(merchant))
    form = click(home, "/notices/").fields | {
        "addresses": "x@b.example",
        "link": link_for(merchant),
    }

    for path in (ENTER, f"{home.path}leave/", f"{home.path}notices/"):
        refused = browser.post(path, form, headers={"Origin": origin})
        assert (refused.status_code, "x@b.example" in refused.text) == (403, False), path
    assert browser.get(home.path).status_code == 200


def test_a_return_url_is_shown_and_logged(platform, browser, merchant, settings):
    settings.WEBHOOKS_PORTAL_ORIGINS = [DASHBOARD]
    back = f"{DASHBOARD}/settings?tab=1&private=2"
    link = answer(platform.post("/merchants/acme/portal-links", return_url=f" {back}"), 201)

    home = enter(browser, link["url"])

    assert home.links(DASHBOARD) == Page(browser.post(f"{home.path}leave/")).links(DASHBOARD)
    assert home.links(DASHBOARD) == [back]
    logged = AuditEntry.objects.get(action="portal.invited").detail
    assert logged["return_url"] == f"{DASHBOARD}/settings"


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/",
        f"{DASHBOARD}.other.example/",
        f"{DASHBOARD}@other.example/",
        "https://other.example\\@app.acme.example/",
        f"{DASHBOARD}:8443/",
        f"{DASHBOARD}:port/",
        "http://app.acme.example/",
        "//app.acme.example/",
        "javascript://app.acme.example/%0Aalert(1)",
    ],
)
def test_a_return_url_elsewhere_is_refused(platform, merchant, settings, url):
    settings.WEBHOOKS_PORTAL_ORIGINS = [DASHBOARD]
    refusal(platform.post("/merchants/acme/portal-links", return_url=url), 400, "return_url")
