"""What each key may do. The routes come from the URL map, so that a new one cannot escape."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import ApiKey, AuditEntry
from tests.api.calls import MERCHANT, PLATFORM, Caller, answer, event, refusal
from tests.api.test_isolation import CALLS, MERCHANT_CALLS, call, ids
from webhooks.publishing import submissions

__all__ = ["call", "ids"]

PUBLISHING = (f"{PLATFORM}/events", f"{PLATFORM}/events/batch")


def bare(calls):
    return {(method, route.removesuffix("/")) for method, route in calls}


def is_allowed(call, token, method, route, **headers):
    with transaction.atomic():
        status = call(token, method, route, **headers).status_code
        transaction.set_rollback(True)
    assert status not in (401, 500), f"{method} {route}"
    return status != 403


@pytest.mark.parametrize("scope", ["publish", "metrics", "read", "manage"])
def test_every_route_against_every_scope(call, scope):
    _, token = api_keys.issue(audit.SYSTEM, None, scopes=[scope])
    publishing = {("POST", route) for route in PUBLISHING}
    others = bare(CALLS) - publishing - {("GET", "/metrics")}
    expected = {
        "publish": publishing,
        "metrics": {("GET", "/metrics")},
        "read": {c for c in others if c[0] == "GET"},
        "manage": others,
    }

    allowed = {c for c in bare(CALLS) if is_allowed(call, token, *c, merchant_id="acme")}

    assert allowed == expected[scope]


def test_a_read_only_merchant_key_can_only_get(call, platform):
    key = answer(platform.post("/merchants/acme/keys", read_only=True), 201)

    allowed = {c for c in bare(MERCHANT_CALLS) if is_allowed(call, key["key"], *c)}

    assert allowed == {c for c in bare(MERCHANT_CALLS) if c[0] == "GET"}
    assert (key["read_only"], key["scopes"]) == (True, ["read"])


def test_the_command_gives_the_scopes_asked_for_or_else_all(db):
    call_command(
        "create_platform_key", "a", "--scope", "read", "--scope=METRICS", stdout=StringIO()
    )
    call_command("create_platform_key", "b", "--days", "2", stdout=StringIO())

    narrow, wide = ApiKey.objects.order_by("name")
    assert (narrow.scopes, narrow.expires_at) == (["metrics", "read"], None)
    assert (len(wide.scopes), (wide.expires_at - timezone.now()).days) == (4, 1)


def test_a_key_ends_when_it_expires(platform, merchant, clock):
    soon = timezone.now() + timedelta(hours=1)
    key = answer(platform.post("/merchants/acme/keys", expires_at=soon.isoformat()), 201)
    shop = Caller(MERCHANT, key["key"])
    answer(shop.get("/endpoints"))

    clock.shift(3601)

    assert "expired" in refusal(shop.get("/endpoints"), 401)
    refusal(platform.post("/merchants/acme/keys", expires_at=soon.isoformat()), 400, "expires_at")


def test_a_commit_refuses_a_key_that_expired_while_it_was_cached(merchant):
    key, _ = api_keys.issue(audit.SYSTEM, None, expires_at=timezone.now())
    submission = submissions.Submission([event()], key_id=key.id)

    submissions.commit([submission])

    assert "expired" in str(submission.error)


def test_the_platform_acts_for_a_merchant_and_the_log_names_its_key(
    platform, make_merchant, receiver, loopback
):
    merchant = make_merchant("café 7")
    # As a server hands UTF-8 over to Django.
    acting = platform.acting_for(merchant.id.encode().decode("latin-1"))

    created = answer(acting.post("/endpoints", url=receiver.url()), 201)

    entry = AuditEntry.objects.get(target=created["id"])
    assert (entry.merchant, entry.actor_kind) == (merchant, "platform")
    assert entry.actor.startswith("platform key tests")
    refusal(platform.acting_for("nobody").get("/endpoints"), 404)


@pytest.mark.parametrize("other", ["outsider", "/platform"])
def test_a_merchant_cannot_act_for_another(shop, outsider, other):
    refusal(shop.acting_for(other).get("/endpoints"), 403)
    answer(shop.acting_for("acme").get("/endpoints"))


def test_one_idempotency_key_is_a_separate_call_for_each_merchant(
    platform, shop, outsider, receiver
):
    made = [
        platform.acting_for(id).send(
            "POST", "/endpoints", {"url": receiver.url()}, idempotency_key="1"
        )
        for id in ("acme", "outsider")
    ]

    assert [shop.ids("/endpoints"), outsider.ids("/endpoints")] == [[r.json()["id"]] for r in made]
