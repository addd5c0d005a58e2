from merchants import accounts, audit
from merchants.models import Merchant
from webhooks.models import Endpoint

OTHER = "8,Eight,b@example.com,https://b.example/hook,secret-of-the-other"


def export(count):
    rows = (f"acme,,,https://a.example/{n},secret-of-the-first" for n in range(count))
    return "\n".join(["merchant,name,email,url,secret", *rows, OTHER])


def test_an_import_past_the_limit_takes_none_of_that_merchants_rows(run, merchant):
    report = run(export(35))

    assert report.count("would have 35 endpoints, past its limit of 20") == 35
    assert "Raise its endpoint_limit to 35" in report
    assert report.endswith("Failed: 35 rows could not be imported.")
    assert [each.merchant_id for each in Endpoint.objects.all()] == ["8"]

    accounts.update(audit.SYSTEM, merchant, endpoint_limit=35)

    assert run(export(35)) == "Created 0 merchants and 35 endpoints. Already there: 1.\n"


def test_endpoints_that_exist_count_once(run, merchant):
    run(export(18))

    assert run(export(21)).count("would have 21 endpoints") == 3
    assert "and 2 endpoints. Already there: 19." in run(export(20))


def test_a_new_merchant_past_the_limit_is_not_created(run):
    named = "acme,Acme,a@example.com,"

    assert "Create it first, with an endpoint_limit of 21" in run(
        export(21).replace("acme,,,", named)
    )
    assert "No limit can be above 100" in run(export(101).replace("acme,,,", named))
    assert [each.id for each in Merchant.objects.existing()] == ["8"]
