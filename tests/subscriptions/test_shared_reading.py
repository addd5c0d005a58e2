"""Filters share one reading of an event's data, and are remembered from one event to the next."""

import operator
from decimal import Decimal

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from testbed import payment
from tests.captures import predicate
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.contract import predicates
from webhooks.contract.field_values import Values
from webhooks.contract.predicates import Predicate

NUMERALS = ["0", "-0", "-0.00", "10", "10.0", "100", "10.10", "10.1", "-10.1", "0.0000001"]
FRACTIONS = [*NUMERALS, "1e1", "1.0e2", "1e-7", "0e-99", "1e-30", "1.0e-30", "1e-300"]
SCALARS = st.sampled_from(
    [0, 1, 10, 100, True, False, "True", "eur", "EUR", "010", "1e1", "10.", *NUMERALS]
    + [Decimal(text) for text in FRACTIONS]
)
ITEMS = st.lists(SCALARS | st.sampled_from([None, [10], {"a": 10}, Decimal("1e400")]), max_size=4)


def compared_as(value):
    number = predicates.as_number(value)
    return str(value).casefold() if number is None else number


@given(ITEMS, st.lists(SCALARS, min_size=1, max_size=3))
def test_a_shared_reading_agrees_with_comparing_each_item(items, values):
    data = Values([{"items": [{"a": item} for item in items]}])
    numbers = [number for item in items if (number := predicates.as_number(item)) is not None]

    equal = any(compared_as(item) == compared_as(value) for item in items for value in values)
    assert Predicate("items[].a", "in", values).holds(data) is equal
    if (limit := predicates.as_number(values[0])) is not None:
        for op, compare in (("gt", operator.gt), ("lte", operator.le)):
            expected = any(compare(number, limit) for number in numbers)
            assert Predicate("items[].a", op, values[0]).holds(data) is expected


def only(currency):
    return [predicate("currency", "eq", currency)]


def test_filters_are_fetched_again_only_after_a_change(transactional_db, make_endpoint, publish):
    endpoint = make_endpoint(filters=only("EUR"))

    def statements_for_a_euro(deliveries):
        with CaptureQueriesContext(connection) as statements:
            assert publish(data=payment(currency="EUR")).deliveries == deliveries
        return sum('"filters"' in each["sql"] for each in statements)

    assert [statements_for_a_euro(1), statements_for_a_euro(1)] == [1, 0]
    endpoints.update(OWNER, endpoint, filters=only("USD"))
    assert [statements_for_a_euro(0), statements_for_a_euro(0)] == [1, 0]
    endpoints.update(OWNER, endpoint, filters=[])
    assert statements_for_a_euro(1) == 0


def test_filters_that_were_rolled_back_are_not_remembered(transactional_db, make_endpoint, publish):
    endpoint = make_endpoint()
    with transaction.atomic():
        endpoints.update(OWNER, endpoint, filters=only("USD"))
        publish()
        transaction.set_rollback(True)

    endpoints.update(OWNER, endpoint, filters=only("EUR"))

    assert publish(data=payment(currency="EUR")).deliveries == 1
