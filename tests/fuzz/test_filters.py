"""Endpoints' filters, as the API, the portal and `pwh` read them, and the audit log's."""

import json
import operator
import re
from fractions import Fraction

from hypothesis import assume, example
from hypothesis import strategies as st
from payment_webhooks.cli import endpoint_options

from merchants import audit
from merchants.models import AuditEntry
from tests.api.calls import answer
from tests.fuzz.inputs import damaged, fuzz, json_values, texts, undone, words
from webhooks.contract import field_paths, payloads, predicates
from webhooks.contract.field_values import Values
from webhooks.contract.refusals import Invalid
from webhooks.support import audit_log

FIELDS = ["amount", "metadata.a", 'metadata["a.b"]', "metadata.items[].a"]
fields = st.sampled_from(FIELDS)
operators = st.sampled_from(list(predicates.OPERATORS))
scalars = (
    st.sampled_from([0, 10, 10.0, 10.5, -0.0, 1e19, 1e-7, "10", "10.50", "010", "-0", "1e1"])
    | st.sampled_from([True, False, "true", "EUR", "eur", "a, b", "[a]", "(a)", "'a'", 'a"b'])
    | st.integers(-20, 20)
    | words
)
odd_predicates = st.fixed_dictionaries(
    {
        "field": fields | fields.flatmap(lambda field: damaged(field, "[]", "['", '["')),
        "op": operators,
    },
    optional={"value": scalars | st.lists(scalars | texts) | json_values(), "type": texts},
)


@st.composite
def good_predicates(draw, field=fields):
    made = {"field": draw(field), "op": draw(operators)}
    if made["op"] in predicates.WITH_A_LIST:
        made["value"] = draw(st.lists(scalars, min_size=1, max_size=3))
    elif made["op"] not in predicates.WITHOUT_A_VALUE:
        made["value"] = draw(scalars)
    assume(made["op"] not in predicates.ORDERINGS or number(made["value"]) is not None)
    return made


def number(value):
    numeral = isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value)
    return Fraction(str(value)) if numeral or type(value) in (int, float) else None


def as_documented(op, wanted, values):
    """The rules of docs/filters.md, one value at a time."""
    if positive := {"ne": "eq", "not_in": "in", "absent": "present"}.get(op):
        return not as_documented(positive, wanted, values)
    values = [value for value in values if value is not None]
    if op == "present":
        return bool(values)
    if op in ("eq", "in"):

        def plain(value):
            return str(value).casefold() if number(value) is None else number(value)

        return any(
            plain(a) == plain(b) for a in values for b in (wanted if op == "in" else [wanted])
        )
    compare = getattr(operator, op.replace("te", "e"))
    return any(compare(number(each), number(wanted)) for each in values if number(each) is not None)


def through_json(value):
    return payloads.parse(json.dumps(value).encode())


@fuzz(given=good_predicates(st.just("items[].a")), values=st.lists(scalars | st.none(), max_size=3))
def test_a_filter_passes_exactly_what_its_rules_say(given, values):
    [predicate] = predicates.read(through_json([given]))
    data = through_json({"items": [{"a": value} for value in values]})

    assert predicate.holds(Values([data])) == as_documented(given["op"], given.get("value"), values)


@fuzz(given=st.lists(odd_predicates, max_size=2) | json_values("field", "op", "value"))
def test_any_filter_is_refused_by_name_or_reads_the_same_once_stored(given):
    try:
        read = predicates.read(given)
    except Invalid as refusal:
        field = refusal.field
    else:
        assert (
            predicates.read(payloads.parse(payloads.write([each.stored() for each in read])))
            == read
        )
        return
    assert field.startswith("filters")


@fuzz(
    keys=st.lists(
        texts.filter(str.isprintable).filter(bool) | st.just(field_paths.ITEMS), max_size=4
    )
)
def test_a_field_that_we_spell_is_read_back_as_the_same_keys(keys):
    path = ("metadata", *keys)
    spelt = field_paths.spell(path)
    assume(len(spelt) <= 255)

    assert field_paths.path_of(field_paths.tidy(spelt, "field")) == path


@fuzz(given=good_predicates(), value=scalars)
@example(given={"field": "amount", "op": "in", "value": [1e-7, 1e19]}, value=0)
def test_a_filter_that_pwh_prints_can_be_typed_back(given, value):
    typed = endpoint_options.predicate(endpoint_options.words(given))

    before, after = predicates.read(through_json([given, typed]))

    assert (after.path, after.op) == (before.path, before.op)
    for each in [through_json(value), *before.values]:
        data = Values(
            [{"amount": each, "metadata": {"a": each, "a.b": each, "items": [{"a": each}]}}]
        )
        assert after.holds(data) == before.holds(data)


@fuzz(given=odd_predicates | good_predicates(), cost=4)
def test_a_filter_that_the_api_takes_never_stops_a_publish(shop, endpoint, publish, given):
    with undone():
        response = shop.patch(f"/endpoints/{endpoint.id}", filters=[given])
        assert response.status_code in (200, 400)
        if response.status_code == 200:
            stored = answer(shop.get(f"/endpoints/{endpoint.id}"))["filters"]
            assert (
                answer(shop.patch(f"/endpoints/{endpoint.id}", filters=stored))["filters"] == stored
            )
        assert publish().deliveries in (0, 1)


@fuzz(names=st.lists(st.text("aAn%_\\. ", min_size=1, max_size=3), min_size=1, max_size=5), cost=2)
def test_the_audit_logs_filter_finds_a_person_and_nobody_else(db, names):
    with undone():
        for name in names:
            audit.record(audit.Actor.staff(name), "test.noted", "a", None)
        found = AuditEntry.objects.filter(audit_log.matching(actor=names[0])).order_by("id")

        assert [entry.actor for entry in found] == [
            n for n in names if n.lower() == names[0].lower()
        ]
