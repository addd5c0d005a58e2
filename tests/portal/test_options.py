"""Read-only links, notice addresses, test mode, Ed25519 and OAuth2 in the portal."""

from django.core import mail
from django.test import Client

from merchants import access_log
from merchants.models import AuditEntry
from tests.api.calls import answer, refusal
from tests.portal import routes
from tests.portal.visitor import ENDPOINT_FORM, ENTER, Visitor
from tests.steps import recovery_job
from webhooks.messaging import notices
from webhooks.models import Delivery, Endpoint


def test_a_read_only_link_opens_a_session_that_changes_nothing(
    platform, endpoint, publish, receiver
):
    ids = {"endpoint_id": endpoint.id, "event_id": publish().id, "job_id": recovery_job(endpoint)}
    ids["delivery_id"] = Delivery.objects.get().id
    link = answer(platform.post("/merchants/acme/portal-links", read_only=True), 201)["url"]
    visitor = Visitor(Client())
    visitor.post(ENTER, link=link)
    entries = AuditEntry.objects.exclude(action__in=access_log.ACTIONS)
    changes = entries.count()

    posts = [route for route in routes.GUARDED if route.method == "post"]
    # *Show* changes nothing.
    posts = [route for route in posts if not route.name.startswith("show_")]
    assert {visitor.post(route.path(ids)).status for route in posts} == {403}

    assert "Read-only" in visitor.open("endpoint", endpoint)
    assert (entries.count(), receiver.requests) == (changes, [])


def test_notices_go_to_every_address_that_the_merchant_sets(owner, shop, merchant):
    pasted = '"Shop, Ops" <ops@example.com>; On call <call@example.com>\r\n'
    pasted += "OPS@example.com, x@example.com\n"
    assert "Saved" in owner.post("notices", addresses=pasted)
    assert "not an email address" in owner.post("notices", addresses="ops@example.com nobody")
    refusal(
        shop.put("/notice-addresses", addresses=[f"{n}@example.com" for n in range(11)]),
        400,
        "addresses",
    )

    notices.store("key", merchant, "Subject", "Body")
    notices.send_due()

    further = ["ops@example.com", "call@example.com", "x@example.com"]
    assert answer(shop.get("/notice-addresses"))["addresses"] == further
    assert mail.outbox[0].to == [merchant.email, *further]


def test_an_endpoint_is_added_with_its_options_and_keeps_its_client_secret(owner, receiver):
    client = {"oauth_token_url": receiver.url("/token"), "oauth_client_id": "payments"}
    form = {"url": receiver.url(), **ENDPOINT_FORM, **client, "ed25519": "on"}
    assert "“OAuth2 client secret” is required" in owner.post("add", **form)

    added = owner.post("add", **form, oauth_client_secret="their-secret", for_tests="on")
    endpoint = Endpoint.objects.get()
    edited = owner.post("edit", endpoint, **form, oauth_scope="hooks", oauth_resource="urn:shop")

    assert endpoint.public_key in added
    assert all(text in edited for text in ("Test mode", "Tokens for payments", endpoint.public_key))
    assert "their-secret" not in owner.open("edit", endpoint).html
    assert (Endpoint.objects.get().oauth["scope"], endpoint.credentials.count()) == ("hooks", 1)
    assert 'value="urn:shop"' in owner.open("edit", endpoint).html
    owner.post("edit", endpoint, **form | {"oauth_token_url": ""})
    assert (Endpoint.objects.get().oauth, endpoint.credentials.count()) == (None, 0)


def test_events_can_be_listed_by_mode(owner, publish):
    live, test = publish().id, publish(test=True).id

    assert [str(id) in owner.open("events", mode="live") for id in (live, test)] == [True, False]
    assert [str(id) in owner.open("events", mode="test") for id in (live, test)] == [False, True]
