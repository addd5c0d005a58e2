import pytest

from tests.steps import OWNER, STAFF
from webhooks.catalogue import editing
from webhooks.contract import predicates
from webhooks.contract.field_values import Values
from webhooks.contract.refusals import Invalid
from webhooks.health import pings

ORDER = {
    "items": [{"sku": "A", "price": 5, "tags": ["gift"]}, {"sku": "B", "price": 50}],
    "none": [],
}
ITEM = {"type": "object", "properties": {"sku": {"type": "string"}, "price": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("field", "op", "value", "holds"),
    [
        ("items[].sku", "eq", "b", True),
        ("items[*].sku", "in", ["C", "D"], False),
        ("items[].sku", "ne", "A", False),
        ("items[].sku", "not_in", ["C"], True),
        ("items[].price", "gt", 49, True),
        ("items[].tags[]", "eq", "gift", True),
        ("items[].tags", "present", None, True),
        ("items[].tags", "absent", None, False),
        ("none[]", "present", None, False),
        ("none[].sku", "ne", "A", True),
        ("items[].sku[]", "eq", "A", False),
    ],
)
def test_one_item_is_enough_but_a_negation_must_hold_for_all(field, op, value, holds):
    [predicate] = predicates.read([{"field": field, "op": op, "value": value}])

    assert predicate.holds(Values([ORDER])) is holds


def test_a_list_that_is_too_long_to_read_lets_the_event_through():
    predicate = predicates.Predicate("ids[]", "eq", 1)

    held = [predicate.holds(Values([{"ids": [0] * count}])) for count in (1000, 1001)]

    assert held == [False, True]


def test_it_is_checked_against_the_schema_and_applied_to_events_and_samples(
    make_endpoint, publish, receiver
):
    schema = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}}
    editing.put(STAFF, "order.paid", 1, schema=schema, example=ORDER, description="Paid.")

    def filtering(field, value):
        filters = [{"field": field, "op": "eq", "value": value}]
        return make_endpoint(events=["order.paid"], filters=filters)

    for field, value in (("items.sku", "A"), ("items[].colour", "red"), ("items[].price", "low")):
        with pytest.raises(Invalid, match=r"items\[\]"):
            filtering(field, value)
    endpoint = filtering("items[].sku", "C")

    assert publish("order.paid", ORDER).deliveries == 0
    assert publish("order.paid", {"items": [*ORDER["items"], {"sku": "C"}]}).deliveries == 1
    pings.send_sample(OWNER, endpoint, "order.paid")
    assert receiver.requests[0].json()["data"]["items"][0]["sku"] == "C"
