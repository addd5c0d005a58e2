from datetime import timedelta

import pytest
from django.utils import timezone

from merchants import audit
from merchants.models import AuditEntry
from testbed import payment
from tests.portal.visitor import ENDPOINT_FORM
from webhooks import publishing
from webhooks.catalogue import editing
from webhooks.models import Endpoint, EventType
from webhooks.subscriptions import pins

CAPTURED = "payment.captured"
VERSION = f"version-{CAPTURED}"
SECOND = {"type": "object", "required": ["total"], "properties": {"total": {"type": "integer"}}}


def row(number, field, op, value="", type=""):
    typed = {"field": field, "op": op, "value": value, "type": type}
    return {f"filter{number}-{name}": text for name, text in typed.items()}


def untouched(page):
    """What a browser would send of the form."""
    form = page.response.context["form"]
    fields = [*form, *(field for row in form.rows for field in row)]
    return {field.html_name: field.value() for field in fields if field.value()}


@pytest.fixture
def add(owner, receiver):
    return lambda typed: owner.post("add", **{"url": receiver.url(), **ENDPOINT_FORM, **typed})


@pytest.fixture
def edit(owner):
    return lambda endpoint, typed: owner.post(
        "edit", endpoint, **untouched(owner.open("edit", endpoint)) | typed
    )


@pytest.fixture
def release_second(db):
    content = {"schema": SECOND, "example": {"total": 1}, "description": "Only a total."}
    return lambda: editing.put(audit.SYSTEM, CAPTURED, 2, live=True, **content)


@pytest.mark.parametrize("typed", ["EUR,GBP", " EUR ,  GBP, ", '"EUR", "GBP"', "“EUR”, “GBP”"])
def test_conditions_decide_what_is_sent_however_a_list_is_typed(add, publish, owner, typed):
    add(row(1, "currency", "in", typed) | row(4, " amount", "gt", "1000 "))
    endpoint = Endpoint.objects.get()

    assert [each["value"] for each in endpoint.filters] == [["EUR", "GBP"], 1000]
    assert publish(data=payment(currency="GBP")).deliveries == 1
    assert "only events where amount is above 1000" in owner.open(
        "event", publish(data=payment(amount=5))
    )


@pytest.mark.parametrize(
    ("typed", "at_fault", "reason"),
    [
        (("curency", "eq", "EUR"), "field", "The fields are amount, currency"),
        (("", "eq", "EUR"), "field", "“Field” is required"),
        (("amount", "gt", "49.99"), "value", "minor units"),
        (("amount", "gt", "1,000"), "value", "must be a number"),
        (("order_id", "in", "a; b"), "value", "commas between values"),
        (("order_id", "in", '"a, b'), "value", "Check the quotes"),
    ],
)
def test_a_refusal_stands_at_its_own_row(add, typed, at_fault, reason):
    page = add(row(2, "metadata.shop", "present") | row(5, *typed))

    good, bad = page.response.context["form"].used_rows
    assert (page.status, good.errors, list(bad.errors)) == (400, {}, [at_fault])
    assert reason in page
    assert not Endpoint.objects.exists()


def test_saving_an_untouched_form_changes_nothing(make_endpoint, edit, release_second):
    endpoint = make_endpoint(
        events=["payment.*"],
        filters=[
            {"field": "metadata.tag", "op": "in", "value": ['a, "b"', "c;d", 7, True, "“e”"]},
            {"field": "order_id", "op": "ne", "value": "x,y", "type": "payment.*"},
        ],
    )
    release_second()
    changes = AuditEntry.objects.count()

    assert "Saved" in edit(endpoint, {})
    assert AuditEntry.objects.count() == changes


def test_emptying_a_row_removes_its_condition(make_endpoint, edit):
    endpoint = make_endpoint(filters=[{"field": "currency", "op": "eq", "value": "EUR"}])
    edit(endpoint, row(1, "", "eq"))
    assert Endpoint.objects.get().filters == []


def test_trying_judges_the_merchants_own_events_and_saves_nothing(
    add, edit, endpoint, publish, make_merchant
):
    publish(data=payment(currency="USD"))
    publish()
    publish(merchant=make_merchant("outsider"))
    trial = row(1, "currency", "eq", "eur") | {"try": ""}

    for page in (add(trial | {"url": ""}), edit(endpoint, trial)):
        assert "1 of your last 2 events" in page
        assert 'Fails: currency is "eur"' in page
    assert Endpoint.objects.get().filters == []


def test_an_endpoint_moves_version_only_when_asked(
    endpoint, release_second, add, edit, owner, receiver
):
    release_second()
    assert untouched(owner.open("add"))[VERSION] == 2
    edit(endpoint, {"description": "Renamed"})
    assert pins.of(Endpoint.objects.get())[CAPTURED] == 1
    owner.post("test", endpoint, event_type=CAPTURED, version=2)
    assert receiver.requests[0].json()["data"] == {"total": 1}

    assert "payment.captured v2" in edit(endpoint, {VERSION: 2})
    assert add({VERSION: 1}).response.context["endpoint"].versions[CAPTURED] == 1

    publishing.publish_each(
        [{"merchant": "acme", "type": CAPTURED, "versions": {"1": payment(), "2": {"total": 77}}}]
    )
    page = owner.open("delivery", endpoint.deliveries.get())
    assert ('"total":77' in page, '"amount"' in page) == (True, False)


def test_a_move_that_would_end_a_filter_unnoticed_is_refused(make_endpoint, release_second, edit):
    endpoint = make_endpoint(filters=[{"field": "amount", "op": "gt", "value": 1000}])
    release_second()
    assert "does not fit payment.captured v2" in edit(endpoint, {VERSION: 2})


def test_a_sunset_is_shown_on_the_endpoint_and_explained_in_the_catalogue(
    endpoint, release_second, owner
):
    release_second()
    sunset = timezone.now() + timedelta(days=200)
    first = EventType.objects.filter(name=CAPTURED, version=1)
    first.update(deprecated_at=timezone.now(), sunset_at=sunset)

    assert f"v1, which ends on {sunset:%Y-%m-%d}" in owner.open("endpoint", endpoint)
    assert "Changes from version 1" in owner.open("catalogue")


def test_a_quoted_key_is_typed_shown_and_kept(add, edit, publish, owner):
    field = 'metadata["shop.channel"]'
    add(row(1, "metadata[“shop.channel”]", "eq", "web"))
    endpoint = Endpoint.objects.get()
    edit(endpoint, {"description": "Web orders"})

    assert f'{field} is "web"' in owner.open("endpoint", endpoint)
    assert f"only events where {field}" in owner.open("event", publish())
    assert publish(data=payment(metadata={"shop.channel": "web"})).deliveries == 1
