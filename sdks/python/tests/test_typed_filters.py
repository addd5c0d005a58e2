import pytest

pytest.importorskip("click")
pytest.importorskip("requests")

from payment_webhooks.cli.endpoint_options import predicate, words


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" amount>=1000 ", ("amount", "gte", 1000)),
        ("amount GT 5", ("amount", "gt", 5)),
        ("currency == 'EUR'", ("currency", "eq", "EUR")),
        ("order_id = 12e34", ("order_id", "eq", "12e34")),
        ("order_id != 007", ("order_id", "ne", "007")),
        ("currency not in (EUR, USD,)", ("currency", "not_in", ["EUR", "USD"])),
        ('metadata.city in ["a, b", c]', ("metadata.city", "in", ["a, b", "c"])),
        ('metadata["shop.channel"]=web', ('metadata["shop.channel"]', "eq", "web")),
        (r'metadata["a in b: \"<c>\""].d > 1', (r'metadata["a in b: \"<c>\""].d', "gt", 1)),
        ("pay-out.*: metadata['a = b'] absent", ("metadata['a = b']", "absent", "pay-out.*")),
        ("payment.*: order_id present", ("order_id", "present", "payment.*")),
    ],
)
def test_a_filter_is_read_as_people_type_it_and_as_it_is_shown(typed, expected):
    assert tuple(predicate(typed).values()) == expected
    assert predicate(words(predicate(typed))) == predicate(typed)


@pytest.mark.parametrize("typed", ["", "amount", "amount above 5", ">5"])
def test_anything_else_is_refused_with_an_example(typed):
    with pytest.raises(ValueError, match="amount >= 1000"):
        predicate(typed)
