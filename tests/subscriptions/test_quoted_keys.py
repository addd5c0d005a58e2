"""Filters on keys that hold a dot or a bracket, wherever they are typed or shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed import payment
from tests.captures import predicate
from tests.steps import OWNER, STAFF
from webhooks.catalogue import editing
from webhooks.contract import field_paths, predicates
from webhooks.contract.field_paths import ITEMS
from webhooks.contract.refusals import Invalid
from webhooks.health import pings
from webhooks.subscriptions import stored_events

FIELD = 'metadata["shop.channel"]'


@pytest.mark.parametrize(
    "typed",
    [
        FIELD,
        f"data.{FIELD}",
        "metadata['shop.channel']",
        'metadata.["shop.channel"]',
        'metadata[ "shop\\u002echannel" ]',
        "metadata[\u201cshop.channel\u201d]",
    ],
)
def test_it_matches_that_key_and_no_nested_one_however_it_is_typed(make_endpoint, publish, typed):
    endpoint = make_endpoint(filters=[predicate(typed, "eq", "web")])

    assert endpoint.filters == [predicate(FIELD, "eq", "web")]
    assert publish(data=payment(metadata={"shop.channel": "web"})).deliveries == 1
    assert publish(data=payment(metadata={"shop": {"channel": "web"}})).deliveries == 0
    assert str(stored_events.try_filters(endpoint)[0].excluded_by) == f'{FIELD} is "web"'


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ('["a.b"].c', ("a.b", "c")),
        ('a["b[]"][*]["c.d"]', ("a", "b[]", ITEMS, "c.d")),
        ('a["[]"]["[*]"]["*"]', ("a", "[]", "[*]", "*")),
        (r'a["say \"]\""]', ("a", 'say "]"')),
        ("a.b[c].o'd", ("a", "b[c]", "o'd")),
        ('a["b[0]"]', ("a", "b[0]")),
    ],
)
def test_the_steps_of_a_path(typed, path):
    assert predicates.read([predicate(typed, "present")])[0].path == path


@pytest.mark.parametrize(
    "typed",
    [
        "a[b.c]",
        "a.b[0]",
        "a[ -1 ].b",
        'a."b.c"',
        'a.b["c.d',
        'a.b["c"',
        'a["b"]c',
        'a[""]',
        r'a["\q"]',
        r'a["\u0000[]"]',
        r'a["\ud800"]',
    ],
)
def test_a_path_that_could_never_match_is_refused(typed):
    with pytest.raises(Invalid) as refused:
        predicates.read([predicate(typed, "present")])

    assert refused.value.field == "filters[0].field"


KEYS = st.text("a.[]*\"'\\ é\n\u201c", min_size=1, max_size=6)


@given(KEYS, st.lists(KEYS | st.just(ITEMS), max_size=4))
def test_whatever_is_shown_can_be_typed(first, rest):
    path = (first, *rest)

    assert field_paths.path_of(field_paths.tidy(field_paths.spell(path), "field")) == path


def test_a_schemas_own_key_is_shown_quoted_checked_and_sampled(make_endpoint, receiver, client):
    schema = {"type": "object", "properties": {"tax.rate": {"type": "integer"}}}
    editing.put(STAFF, "order.paid", 1, schema=schema, example={}, description="Paid.")

    def filtering(field, value):
        return make_endpoint(events=["order.paid"], filters=[predicate(field, "eq", value)])

    with pytest.raises(Invalid, match=r'The fields are \["tax.rate"\]'):
        filtering("tax.rate", 19)
    with pytest.raises(Invalid, match="which is integer"):
        filtering('["tax.rate"]', "high")
    pings.send_sample(OWNER, filtering('data["tax.rate"]', 19), "order.paid")

    assert receiver.requests[0].json()["data"] == {"tax.rate": 19}
    assert "[&quot;tax.rate&quot;]" in client.get("/catalogue").text
