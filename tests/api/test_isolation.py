"""Generated from the URL map, so that a new route is tested without anyone remembering to."""

import re
import uuid

import pytest
from django.contrib.admindocs.views import simplify_regex
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import AuditEntry
from tests import steps
from tests.api.calls import MERCHANT, PLATFORM, Caller, answer, refusal
from webhooks.deliveries import stops
from webhooks.models import Delivery

# Everything that takes no merchant's or platform's bearer key.
OTHERWISE_GUARDED = ("/admin/", "/portal", "/v1/inbound/")
OPEN = {
    "/healthz",
    "/readyz",
    "/openapi.json",
    "/asyncapi.json",
    "/catalogue",
    "/docs",
    "/brand/logo",
    "/brand/colors.css",
    "/.well-known/jwks.json",
}
PLATFORM_ONLY = (PLATFORM, "/metrics")


def walk(patterns, prefix="/"):
    for entry in patterns:
        route = prefix + re.sub(
            r"<(?:\w+:)?(\w+)>", r"{\1}", simplify_regex(str(entry.pattern))[1:]
        )
        if isinstance(entry, URLResolver):
            yield from walk(entry.url_patterns, route)
        elif not route.startswith(OTHERWISE_GUARDED) and route.removesuffix("/") not in OPEN:
            view = getattr(entry.callback, "view_class", None)
            methods = [m for m in ("get", "post", "put", "patch", "delete") if hasattr(view, m)]
            yield from ((method.upper(), route) for method in methods or ["get"])


CALLS = list(walk(get_resolver().url_patterns))
MERCHANT_CALLS = [(method, route) for method, route in CALLS if not route.startswith(PLATFORM_ONLY)]


@pytest.fixture
def ids(merchant, endpoint, publish):
    """One record of each kind, all the same merchant's. A new kind of id has to be added here."""
    return {
        "merchant_id": merchant.id,
        "type": "refund.created",
        "version": "v777",
        "name": "legacy",
        "key_id": api_keys.issue(audit.SYSTEM, merchant)[0].id,
        "endpoint_id": endpoint.id,
        "event_id": publish().id,
        "delivery_id": Delivery.objects.get().id,
        "withdrawal_id": uuid.uuid4(),
        "job_id": steps.recovery_job(endpoint),
        "stop_id": stops.lift(steps.STAFF, stops.create(steps.STAFF, "A bad deploy").id).id,
    }


@pytest.fixture
def call(ids, openapi, receiver):
    """Make a call with its documented example, pointed at the merchant's own records."""
    own = {
        "endpoint_id": str(ids["endpoint_id"]),
        "url": receiver.url("/other"),
        "since": str(timezone.now().date()),
    }

    def body_for(method, route):
        operation = openapi["paths"].get(route.removesuffix("/"), {}).get(method.lower(), {})
        if "requestBody" not in operation:
            return b""
        name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        [example] = openapi["components"]["schemas"][name.rpartition("/")[2]]["examples"]
        return {field: own.get(field, value) for field, value in example.items()}

    def call(token, method, route, **headers):
        return Caller("", token, **headers).send(
            method, route.format(**ids), body_for(method, route)
        )

    call.names_a_record = lambda method, route: (
        "{" in route or "endpoint_id" in (body_for(method, route) or {})
    )
    return call


def test_the_map_has_each_route_with_and_without_a_slash():
    versioned = {(method, route) for method, route in CALLS if route.startswith("/v1/")}
    bare = {(method, route) for method, route in versioned if not route.endswith("/")}

    assert ("POST", f"{MERCHANT}/verify") in bare
    assert {(method, f"{route}/") for method, route in bare} == versioned - bare


def test_no_route_takes_a_missing_revoked_or_wrong_kind_of_key(call, merchant, platform, shop):
    revoked = []
    for owner in (merchant, None):
        key, token = api_keys.issue(audit.SYSTEM, owner)
        api_keys.revoke(audit.SYSTEM, key)
        revoked.append(token)
    changes = AuditEntry.objects.exclude(action__startswith="access.").count()

    for method, route in CALLS:
        wrong_kind = shop if route.startswith(PLATFORM_ONLY) else platform
        tokens = [None, *revoked, wrong_kind.token]
        statuses = [call(token, method, route).status_code for token in tokens]
        assert statuses == [401, 401, 401, 403], f"{method} {route}"
    assert AuditEntry.objects.exclude(action__startswith="access.").count() == changes


@pytest.mark.parametrize(("method", "route"), [c for c in MERCHANT_CALLS if c[1][-1] != "/"])
def test_a_merchant_cannot_see_or_touch_anothers_records(
    call, ids, shop, outsider, receiver, method, route
):
    answer(outsider.post("/endpoints", url=receiver.url("/outsider")), 201)
    changes = AuditEntry.objects.filter(merchant="acme").count()

    response = call(outsider.token, method, route)

    if call.names_a_record(method, route):
        assert response.status_code == 404
    else:
        assert response.status_code < 300
        assert not [id for id in ids.values() if str(id) in response.text]
    assert AuditEntry.objects.filter(merchant="acme").count() == changes
    assert not receiver.requests
    # The owner's call works, so it was the key that made the difference.
    assert call(shop.token, method, f"{route}/").status_code < 300


def test_anothers_ids_in_a_filter_find_nothing(ids, outsider):
    for name in ("event_id", "endpoint_id"):
        assert outsider.results("/deliveries", **{name: ids[name]}) == []
    assert outsider.results("/events", payment_id="pay_1") == []


def test_an_event_cannot_be_redelivered_to_anothers_endpoint(ids, shop, outsider, receiver):
    theirs = answer(outsider.post("/endpoints", url=receiver.url()), 201)["id"]

    response = shop.post(f"/events/{ids['event_id']}/redeliver", endpoint_id=theirs)

    refusal(response, 404, "endpoint_id")
