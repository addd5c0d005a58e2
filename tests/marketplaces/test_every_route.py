"""Every route of the API and every page of the portal, as each member of a marketplace.

The routes come from the URL maps, and each is tried with every record that there is. So a new route
is walked without anyone remembering to.
"""

import re
from collections import defaultdict
from itertools import product

import pytest
from django.db import transaction
from django.utils import timezone

from merchants import accounts
from merchants.models import PLATFORM, AuditEntry
from testbed import Answer
from tests import steps
from tests.api.calls import MERCHANT, Caller
from tests.api.test_isolation import CALLS
from tests.captures import TYPE, V2, put
from tests.marketplaces.conftest import caller_for
from tests.portal import routes
from tests.portal.visitor import ENDPOINT_FORM, Visitor
from webhooks import publishing
from webhooks.models import Delivery

KINDS = ("endpoint_id", "event_id", "delivery_id", "job_id")


class World:
    """Each record with who may see it, and each text that would give it away."""

    def __init__(self):
        self.records = defaultdict(dict)
        self.readers = {}

    def add(self, kind, id, readers, *texts):
        self.records[kind][str(id)] = readers
        self.readers |= dict.fromkeys((str(id), *texts), readers)

    def hidden_from(self, merchant_id):
        return [text for text, readers in self.readers.items() if merchant_id not in readers]

    def choices(self, names, merchant_id):
        """Each way to fill in these ids, and whether all of them are the merchant's to use."""
        for ids in product(*(self.records[name] for name in names)):
            allowed = all(merchant_id in self.readers[id] for id in ids)
            yield dict(zip(names, ids, strict=True)), allowed


@pytest.fixture
def world(merchant, market, sibling, make_merchant, make_endpoint, move, receiver, dispatch):
    """`acme` had no parent, then `former`, and now `market`, which is also `sibling`'s."""
    world, former = World(), make_merchant("former")
    receiver.answer(Answer(404))

    def register(owner, **options):
        path = f"endpoint-of-{owner.id.strip('/')}"
        endpoint = make_endpoint(receiver.url(f"/{path}"), owner, children=True, **options)
        world.add("endpoint_id", endpoint.id, {owner.id}, path)
        return endpoint

    def publish(owner, *parents):
        name = f"payment-{len(world.records['event_id'])}-of-{owner.id}"
        id = publishing.publish(owner.id, TYPE, versions={2: V2 | {"payment_id": name}}).id
        world.add("event_id", id, {owner.id, *parents}, name)
        dispatch()

    # Only version 2 is published, so each of these misses every event.
    for owner in merchant, market:
        register(owner)
    put(2, live=True)
    for owner in merchant, sibling, former, market, accounts.find(PLATFORM):
        world.add("job_id", steps.recovery_job(register(owner)), {owner.id})
    move(merchant, None)
    publish(merchant)
    move(merchant, former)
    publish(merchant, "former")
    move(merchant, market)
    publish(merchant, "market")
    publish(sibling, "market")
    publish(market)
    # One for each merchant is enough to try as an id. All of them are looked for in the answers.
    for id, owner in Delivery.objects.values_list("id", "endpoint__merchant"):
        world.readers[str(id)] = {owner}
    for owner, id in dict(Delivery.objects.values_list("endpoint__merchant", "id")).items():
        world.add("delivery_id", id, {owner})
    return world


def api_calls(world, walker, openapi, receiver):
    caller = Caller("", caller_for(walker).token)
    own = {"url": receiver.url(f"/endpoint-of-{walker.id}"), "since": str(timezone.now().date())}
    for method, route in CALLS:
        if route.endswith("/"):
            continue
        if not route.startswith(MERCHANT):
            path = re.sub(r"{\w+}", next(iter(world.records["event_id"])), route)
            assert caller.send(method, path).status_code == 403, f"{method} {route}"
            continue
        operation = openapi["paths"][route][method.lower()]
        body = {}
        if "requestBody" in operation:
            name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            [example] = openapi["components"]["schemas"][name.rpartition("/")[2]]["examples"]
            body = {field: own.get(field, value) for field, value in example.items()}
        names = [kind for kind in KINDS if f"{{{kind}}}" in route or kind in body]
        for ids, allowed in world.choices(names, walker.id):
            given = body | {name: ids[name] for name in ids if name in body}
            path = route.format(**ids)
            yield ids, allowed, lambda: caller.send(method, path, given or b"")  # noqa: B023
        if body.pop("endpoint_id", None) and "{event_id}" in route:
            for ids, allowed in world.choices(["event_id"], walker.id):
                yield ids, allowed, lambda: caller.send(method, route.format(**ids), body)  # noqa: B023
    for kind in "event_id", "endpoint_id":
        for id in world.records[kind]:
            yield {kind: id}, True, lambda: caller.get(f"{MERCHANT}/deliveries", **{kind: id})  # noqa: B023
    yield {}, True, lambda: caller.get(f"{MERCHANT}/feed", since=own["since"])


def portal_calls(world, walker, receiver):
    client = Visitor.of(walker).client
    form = ENDPOINT_FORM | {
        "url": receiver.url(f"/endpoint-of-{walker.id}"),
        "event_type": TYPE,
        "children": "on",
        "try": "",
    }
    for route in routes.GUARDED:
        send, data = getattr(client, route.method), form if route.method == "post" else None
        for ids, allowed in world.choices(route.parameters, walker.id):
            yield ids, allowed, lambda: send(route.path(ids), data, follow=True)  # noqa: B023
    for page, text in product(("events", "deliveries"), world.readers):
        yield {"q": text}, True, lambda: client.get(f"/portal/{page}/", {"q": text})  # noqa: B023


@pytest.mark.parametrize("walker_id", ["acme", "sibling", "former", "market"])
def test_nobody_sees_or_reaches_what_is_not_theirs(world, walker_id, openapi, receiver):
    walker, hidden = accounts.find(walker_id), world.hidden_from(walker_id)
    calls = api_calls(world, walker, openapi, receiver), portal_calls(world, walker, receiver)
    others = Delivery.objects.exclude(endpoint__merchant=walker_id)
    entries = AuditEntry.objects.exclude(merchant=walker_id)
    before, seen = (others.count(), entries.count()), set()
    receiver.requests.clear()

    for given, allowed, call in (each for some in calls for each in some):
        with transaction.atomic():
            response = call()
            text, where = response.getvalue().decode(), response.request
            assert response.status_code < 500, where
            assert allowed or response.status_code == 404, where
            # An error or a search may repeat what it was given.
            assert [each for each in hidden if each in text and each not in given.values()] == [], (
                where
            )
            assert (others.count(), entries.count()) == before, where
            seen |= {each for each in world.readers if each in text and each not in given.values()}
            transaction.set_rollback(True)

    assert {request.path for request in receiver.requests} == {f"/endpoint-of-{walker_id}"}
    # The walk did find all that is theirs, so the search for the rest could have found that too.
    unlisted = world.records["job_id"].keys()
    assert seen - unlisted == world.readers.keys() - set(hidden) - unlisted


def test_a_childs_list_of_events_does_not_show_how_its_parents_fared(
    merchant, for_children, publish
):
    for_children(enabled=False)
    publish()

    page = Visitor.of(merchant).open("events")

    assert "Not sent" in page
    assert "Held" not in page
