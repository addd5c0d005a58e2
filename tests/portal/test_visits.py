from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from merchants import api_keys, audit
from merchants.models import ApiKey, AuditEntry
from tests.api.calls import MERCHANT, answer, refusal
from tests.portal.visitor import ENTER, Visitor, link_for
from tests.races import at_once, committing, elsewhere, uncommitted, wait_for_a_blocked_connection
from webhooks.contract.refusals import NotFound
from webhooks.portal import cookies, visits
from webhooks.portal.models import Visit


@pytest.fixture
def link(platform, merchant):
    return answer(platform.post("/merchants/acme/portal-links", user="dev@acme.example"), 201)[
        "url"
    ]


@pytest.fixture
def stranger(db):
    return Visitor(Client())


def test_a_link_survives_fetching_and_then_works_once(link, stranger):
    for _ in range(3):
        assert Client().get(link).status_code == Client().head(link).status_code == 200

    assert "Shop acme" in stranger.post(ENTER, link=link)

    second = Visitor(Client())
    assert "has been used or has expired" in second.post(ENTER, link=link)
    assert second.open("endpoints").status == 403
    assert "Endpoints" in stranger.post(ENTER, link=link)
    assert "Carry on as Shop acme" in stranger.post(ENTER, link=f"whpl_{'0' * 64}")


def test_the_token_is_only_in_the_fragment_and_no_token_is_stored(link, stranger, settings):
    token = urlsplit(link).fragment
    assert link == f"{settings.WEBHOOKS_PUBLIC_URL}{ENTER}#{token}"
    stored = repr([*Visit.objects.values()])

    stranger.post(ENTER, link=link)

    stored += repr([*Visit.objects.values(), *AuditEntry.objects.values()])
    assert token not in stored
    assert stranger.client.cookies[cookies.name_for(token)].value not in stored


@pytest.mark.parametrize("pasted", [" <{}>.\n", "{}?utm_source=mail", "({})"])
def test_a_link_works_as_mail_programs_leave_it(link, stranger, pasted):
    wrapped = f"{link[:70]}\r\n{link[70:]}"
    assert "Shop acme" in stranger.post(ENTER, link=pasted.format(wrapped))


def test_a_link_that_is_cut_short_says_so(link, stranger):
    for part in (link[:-1], link.partition("#")[0], "", "\0"):
        assert "not whole" in stranger.post(ENTER, link=part)


def test_a_link_is_no_session_and_a_session_is_no_link(link, owner, stranger):
    stranger.client.cookies["portal_session"] = urlsplit(link).fragment
    assert stranger.open("endpoints").status == 403
    session = owner.client.cookies["portal_session"].value
    assert stranger.post(ENTER, link=f"whpl_{session}").status == 403


def test_links_and_sessions_expire_and_are_then_removed(clock, link, owner, stranger, merchant):
    clock.shift(timedelta(minutes=15, seconds=1))
    assert "has expired" in stranger.post(ENTER, link=link)
    assert owner.open("endpoints").status == 200

    clock.shift(timedelta(hours=3, minutes=45))
    assert "You are signed out" in owner.open("endpoints")
    clock.shift(visits.REMEMBERED_FOR)
    link_for(merchant)
    assert Visit.objects.count() == 1


def test_signing_out_ends_the_session_on_the_server(owner):
    session = owner.client.cookies["portal_session"].value
    assert "You are signed out" in owner.post("leave")
    owner.client.cookies["portal_session"] = session
    assert owner.open("endpoints").status == 403


def test_revoking_a_platform_key_ends_its_links_and_sessions(link, platform, stranger, owner):
    stranger.post(ENTER, link=link)
    unopened = answer(platform.post("/merchants/acme/portal-links"), 201)["url"]

    api_keys.revoke(audit.SYSTEM, ApiKey.objects.get())

    assert stranger.open("endpoints").status == 403
    assert stranger.post(ENTER, link=unopened).status == 403
    assert owner.open("endpoints").status == 200


def test_the_cookie_is_for_the_portal_alone(link, client, settings):
    settings.SESSION_COOKIE_SECURE = True
    cookie = client.post(ENTER, {"link": link}).cookies[cookies.name_for(visits.token_in(link))]
    assert (cookie["path"], cookie["samesite"]) == ("/portal/", "Lax")
    assert cookie["httponly"]
    assert cookie["secure"]


def test_a_session_gives_nothing_in_admin_or_the_api_and_staff_get_nothing_here(owner, client):
    owner.client.cookies["staff_session"] = owner.client.cookies["portal_session"].value
    assert owner.open("/admin/").path == "/admin/login/"
    assert owner.client.get(f"{MERCHANT}/endpoints").status_code == 401

    client.force_login(User.objects.create(username="root", is_staff=True, is_superuser=True))
    assert Visitor(client).open("endpoints").status == 403


def test_the_audit_log_follows_a_visit_from_the_key_to_the_change(link, stranger, endpoint):
    stranger.post(ENTER, link=link)
    stranger.post("disable", endpoint)

    disabled, entered = AuditEntry.objects.order_by("-id")[:2]
    invited = AuditEntry.objects.get(action="portal.invited")
    assert (invited.actor_kind, entered.action) == ("platform", "portal.entered")
    assert (disabled.actor_kind, disabled.action) == ("merchant", "endpoint.disabled")
    assert invited.detail["visit"] == entered.actor == disabled.actor
    assert disabled.actor.startswith("dev@acme.example (portal visit ")


def test_there_is_no_link_for_an_unknown_merchant(platform):
    refusal(platform.post("/merchants/nobody/portal-links"), 404)


def opens(link):
    try:
        return bool(visits.enter(link))
    except NotFound:
        return False


@committing
def test_one_of_several_who_open_a_link_at_once_gets_in(link):
    assert at_once(*[lambda: opens(link)] * 4).count(True) == 1


@committing
@pytest.mark.postgresql
def test_whoever_waits_for_the_first_to_commit_stays_out(link):
    with uncommitted(lambda: opens(link)) as first:
        second = elsewhere(lambda: opens(link))
        wait_for_a_blocked_connection()
    assert (first, second.result(30)) == (True, False)
