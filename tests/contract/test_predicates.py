from decimal import Decimal

import pytest

from tests.captures import predicate
from webhooks.contract import payloads, predicates
from webhooks.contract.field_values import Values
from webhooks.contract.refusals import Invalid

DATA = payloads.parse(
    b'{"amount":1000,"rate":10.10,"huge":1e400,"currency":"eur","order_id":1234,"none":null,'
    b'"paid":true,"list":[1],"metadata":{"seats":"12","empty":""}}'
)


@pytest.mark.parametrize(
    ("field", "op", "value", "holds"),
    [
        ("currency", "in", ["USD", "EUR"], True),
        ("currency", "eq", " EUR\u00a0", True),
        ("currency", "not_in", ["EUR"], False),
        ("currency", "NE", "USD", True),
        ("amount", "gt", 1000, False),
        ("amount", "gte", 1000, True),
        ("amount", "lt", "1001", True),
        ("amount", "lte", 999, False),
        ("rate", "eq", Decimal("10.1"), True),
        ("rate", "gt", 10.1, False),
        ("huge", "gt", 1, True),
        ("order_id", "eq", "1234", True),
        ("order_id", "eq", "01234", False),
        ("metadata.seats", "gt", 9, True),
        ("metadata.empty", "present", None, True),
        ("metadata.other", "present", None, False),
        ("none", "absent", None, True),
        ("paid", "eq", True, True),
        ("paid", "eq", 1, False),
        ("paid", "gt", 0, False),
        ("list", "eq", 1, False),
        ("currency.inner", "present", None, False),
        ("missing", "lt", 5, False),
        ("missing", "not_in", ["x"], True),
    ],
)
def test_what_holds(field, op, value, holds):
    [read] = predicates.read([predicate(field, op, value)])

    assert read.holds(Values([DATA])) is holds


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (predicate("a", "present"), "filters"),
        ([predicate("a", "present")] * 11, "filters"),
        (["amount > 5"], "filters[0]"),
        ([predicate("a", "eq", 1, values=[1])], "filters[0]"),
        ([{"op": "present"}], "filters[0].field"),
        ([predicate("a..b", "present")], "filters[0].field"),
        ([predicate(".".join("a" * 9), "present")], "filters[0].field"),
        ([predicate("a\0", "present")], "filters[0].field"),
        ([predicate("a", "matches", ".*")], "filters[0].op"),
        ([predicate("a", "present", False)], "filters[0].value"),
        ([predicate("a", "eq")], "filters[0].value"),
        ([predicate("a", "eq", "two\nlines")], "filters[0].value"),
        ([predicate("a", "eq", {"b": 1})], "filters[0].value"),
        ([predicate("a", "in", "EUR,USD")], "filters[0].value"),
        ([predicate("a", "in", [])], "filters[0].value"),
        ([predicate("a", "in", list(range(201)))], "filters[0].value"),
        ([predicate("a", "gt", "1,000")], "filters[0].value"),
        ([predicate("a", "gt", Decimal("1e400"))], "filters[0].value"),
        ([predicate("a", "gt", Decimal("0.12345678901234567890"))], "filters[0].value"),
    ],
)
def test_a_malformed_filter_is_refused_at_its_place(given, field):
    with pytest.raises(Invalid) as refused:
        predicates.read(given)

    assert refused.value.field == field


def test_a_long_list_is_worded_briefly():
    [read] = predicates.read([predicate("a", "not_in", list(range(10)))])

    assert str(read) == "a is none of 0, 1, 2, 3, 4, 5, 6, 7, 2 more"
