from tests.admin.pages import last_change


def test_only_operations_set_a_merchants_limit(operations, support, merchant):
    assert support.press(merchant, "set_limit", endpoint_limit=50).status == 403
    assert "from 1 to 100" in operations.press(merchant, "set_limit", endpoint_limit=101)

    page = operations.press(merchant, "set_limit", endpoint_limit=" 50 ")

    assert "Endpoint limit 50" in page
    assert last_change() == ("operations", "merchant.updated", "acme")
