import pytest

from merchants.models import AuditEntry, Merchant
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.keys import signing
from webhooks.models import Endpoint

HEADER = "merchant,name,email,url,secret,events"
ROWS = [
    '007,"Müller, Söhne",a@example.com,https://a.example/hook,secret-of-the-first,'
    '"payment.captured,payment.failed"',
    "007,,,https://a.example/second,secret-of-the-second,",
    "8,Eight,b@example.com,https://b.example/hook,secret-of-the-third,payment.*",
]
CLEAN = "\n".join([HEADER, *ROWS])
IMPORTED = [
    (
        "007",
        "Müller, Söhne",
        "https://a.example/hook",
        "secret-of-the-first",
        ["payment.captured", "payment.failed"],
    ),
    ("007", "Müller, Söhne", "https://a.example/second", "secret-of-the-second", ["*"]),
    ("8", "Eight", "https://b.example/hook", "secret-of-the-third", ["payment.*"]),
]


def stored():
    return [
        (
            each.merchant_id,
            each.merchant.name,
            each.url,
            signing.keys_of(each)[0].secret,
            each.events,
        )
        for each in Endpoint.objects.existing().order_by("url")
    ]


def with_semicolons(text):
    return text.replace(",", ";").replace("Müller;", "Müller,")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n", id="BOM and CRLF"),
        pytest.param(CLEAN.replace("\n", "\r"), id="CR"),
        pytest.param(with_semicolons(CLEAN), id="semicolons"),
        pytest.param("sep=;\n" + with_semicolons(CLEAN), id="a separator line"),
        pytest.param(CLEAN.replace(HEADER, HEADER.upper().replace(",", " , ")), id="headers"),
        pytest.param(
            "Webhooks, March;,,,,\n,,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
            id="title and blanks",
        ),
        pytest.param(CLEAN.replace("\n", ",,\n"), id="empty columns"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_result(run, content):
    assert run(content) == "Created 2 merchants and 3 endpoints. Already there: 0.\n"
    assert stored() == IMPORTED


def test_a_dry_run_stores_nothing(run):
    assert "Would create 2 merchants and 3 endpoints" in run(CLEAN, "--dry-run")
    assert not Merchant.objects.exists()


def test_running_it_again_changes_nothing_even_after_merchants_have(run):
    run(CLEAN, "--profile", "stripe")
    moved, deleted, _ = Endpoint.objects.order_by("url")
    endpoints.update(OWNER, moved, url="https://a.example/new")
    endpoints.delete(OWNER, deleted)
    before = stored(), AuditEntry.objects.count()

    assert run(CLEAN) == "Created 0 merchants and 0 endpoints. Already there: 3.\n"

    assert (stored(), AuditEntry.objects.count()) == before
    assert moved.profile_id == "stripe"


BAD = {
    "1,One,nobody,https://c.example,secret-of-row-one,": "email:",
    "2,Two,c@example.com,http://c.example,secret-of-row-two,": "url: must start with https",
    "3,Three,c@example.com,https://c.example,secret-of,": "secret: must be text of 16",
    "4,Four,c@example.com,https://c.example,another-long-text,secret-of-four": "events: names",
    "5,Five,c@example.com,https://c.example,secret-of-row-five,*,*": "It has more",
    "1.2E+17,Six,c@example.com,https://c.example,secret-of-row-six,": "merchant: has been rounded",
    "8,Other,b@example.com,https://c.example,secret-of-row-seven,": "merchant: has another name",
    "8,,,https://b.example/hook,secret-of-row-eight,": "secret: differs",
    "/platform,Us,c@example.com,https://c.example,secret-of-row-nine,": "merchant:",
    ",Ten,c@example.com,https://c.example,secret-of-row-ten,": "merchant:",
    "11,Eleven": "email:",
}


def test_every_bad_row_is_reported_by_its_line_and_the_good_ones_are_imported(run):
    report = run("\n".join(["A title", CLEAN, *BAD]))

    for line, reason in enumerate(BAD.values(), 6):
        assert f"Line {line}: {reason}" in report
    assert report.endswith("Failed: 11 rows could not be imported.")
    assert (stored(), Merchant.objects.count()) == (IMPORTED, 2)


def test_a_secret_that_two_merchants_share_needs_confirming(run):
    run(CLEAN)
    more = [
        f"{id},Shop,c@example.com,https://c.example/{id},{secret},"
        for id, secret in [
            ("x", "secret-of-the-first"),
            ("y", "secret-of-a-pair"),
            ("z", "secret-of-a-pair"),
        ]
    ]
    file = "\n".join([HEADER, *more, "8,,,https://b.example/too,secret-of-the-third,"])

    assert run(file).count("is also another merchant's") == 3
    assert len(stored()) == 4
    assert "Created 3 merchants and 3 endpoints" in run(file, "--allow-shared-secrets")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (CLEAN.encode("cp1252"), "Line 2 is not UTF-8"),
        (CLEAN.replace("secret,", "key,", 1), "No line has all of the columns"),
        (CLEAN.replace("events", "event", 1), "looks like events"),
        (CLEAN.replace("events", "url", 1), "is there twice"),
        ("", "No line has"),
    ],
)
def test_a_file_that_cannot_be_read_imports_nothing(run, content, reason):
    assert reason in run(content)
    assert not Merchant.objects.exists()


SHOP = "1,One,a@example.com,https://a.example/hook,secret-of-the-first"
BOTH = ["payment.captured", "payment.failed"]


def export(columns, *cells):
    """A file with one row of the same endpoint for each of `cells`."""
    rows = (f"{SHOP},{each}" for each in cells)
    return "\n".join([f"merchant,name,email,url,secret,{columns}", *rows])


def test_one_row_for_each_type_makes_one_endpoint(run):
    file = export("events", *BOTH, "payment.captured")

    assert run(file).startswith("Merged 2 rows with others of the same URL.\nCreated 1 merchant")
    assert Endpoint.objects.get().events == BOTH
    assert run(file) == "Created 0 merchants and 0 endpoints. Already there: 1.\n"


@pytest.mark.parametrize("second", ["payment.faild,", "payment.failed,true", "payment.failed,,x"])
def test_an_endpoint_waits_for_its_bad_row_so_that_mending_it_helps(run, second):
    report = run(export("events,disabled", "payment.captured,", second))

    assert "Line 2: It waits for line 3" in report
    assert not Merchant.objects.exists()


@pytest.mark.parametrize(
    ("columns", "cells", "difference"),
    [
        ("events", BOTH, "it lacks the file's events payment.failed."),
        ("events", [""], "it lacks the file's events *."),
        ("events", ["payment.failed"], "it also has the events payment.captured."),
        ("disabled", ["true"], "it is enabled here."),
        ("mode", ["test"], "its mode is live."),
        ("profile", ["stripe"], "its profile is none."),
        ("headers", ["X-Key: secret-of-a-header"], "it has other headers."),
    ],
)
def test_an_existing_endpoint_is_left_and_the_difference_reported(run, columns, cells, difference):
    run(export("events", "payment.captured"))
    before = list(Endpoint.objects.values())

    report = run(export(columns, *cells))

    assert "Line 2: It exists, and was left as it is" in report
    assert difference in report
    assert "Failed" in report
    assert list(Endpoint.objects.values()) == before


def test_an_existing_merchants_other_name_is_reported(run):
    run(export("events", ""))

    assert "Line 2: The merchant exists" in run(export("events", "").replace("One", "Another"))
    assert Merchant.objects.get().name == "One"


@pytest.mark.parametrize(
    ("cell", "events"),
    [
        ('"{payment.captured,payment.failed}"', BOTH),
        ('"{""payment.captured"",""payment.failed""}"', BOTH),
        ('"[""payment.captured"", ""payment.failed""]"', BOTH),
        ("\"['payment.captured', 'payment.failed']\" ", BOTH),
        ('["payment.failed"]', ["payment.failed"]),
        ("{*}", ["*"]),
        ("NULL", ["*"]),
        ("\\N", ["*"]),
    ],
)
def test_events_are_read_as_databases_export_them(run, cell, events):
    run(export("events", cell))

    assert Endpoint.objects.get().events == events


@pytest.mark.parametrize(
    ("columns", "cells", "status"),
    [
        ("disabled", "TRUE", "DISABLED"),
        ("disabled", "disabled", "DISABLED"),
        ("disabled", "0", "ACTIVE"),
        ("disabled", "", "ACTIVE"),
        ("enabled", "f", "DISABLED"),
        ("enabled", "Yes", "ACTIVE"),
        ("enabled,disabled", "no,yes", "DISABLED"),
        ("enabled,status", "no,disabled", "DISABLED"),
        ("status,state,deleted_at,livemode,code", "active,CA,NULL,true,7", "ACTIVE"),
    ],
)
def test_whether_it_is_enabled_is_read(run, columns, cells, status):
    run(export(columns, cells))

    assert Endpoint.objects.get().status == status


def test_only_a_live_enabled_endpoint_is_sent_a_payment_and_with_its_headers(
    run, merchant, receiver, publish, dispatch
):
    rows = [
        ("/off", "true,,"),
        ("/json", ',,"{""X-Key"": ""secret-of-a-header"", ""X-Team"": ""a, b: c""}"'),
        ("/lines", 'false,Live,"X-Key: secret-of-a-header\r\nX-Team: d"'),
        ("/lines", ",test,"),
    ]
    file = "merchant,name,email,url,secret,disabled,mode,headers" + "".join(
        f"\n{merchant.id},,,{receiver.url(path)},secret-of-the-first,{cells}"
        for path, cells in rows
    )
    assert "and 4 endpoints" in run(file)
    assert "Already there: 4" in run(file)

    publish()
    dispatch()

    sent = [
        (each.path, each.headers["X-Key"], each.headers["X-Team"]) for each in receiver.requests
    ]
    assert sorted(sent) == [
        ("/json", "secret-of-a-header", "a, b: c"),
        ("/lines", "secret-of-a-header", "d"),
    ]


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (export("events", "{}"), "Line 2: events: is an empty list"),
        (export("events", "[]"), "Line 2: events: is an empty list"),
        (export("events", ";"), "Line 2: events: is an empty list"),
        (export("events,notes", ",".join(BOTH)), "Line 2: events: runs on"),
        (export("notes", "rest-of-the-secret,"), "Line 2: It has more cells"),
        (export("enabled", "vrai"), "Line 2: enabled: must be true or false"),
        (export("enabled,disabled", "true,true"), "Line 2: enabled: says the opposite"),
        (export("mode", "staging"), "Line 2: mode: must be live or test"),
        (export("headers", "secret-of-a-header"), "Line 2: headers: must be a JSON object"),
        (export("headers", "{secret-of-a-header}"), "Line 2: headers: must be a JSON object"),
        (export("headers", "A: 1; B: 2"), "Line 2: headers: must be a JSON object"),
        (export("headers", '"A: 1\nA: 2"'), "Line 2: headers: has a name twice"),
        (export("headers", "Host: b.example"), "Line 2: headers.Host: is a header that we set"),
        (export("status", "Disabled"), "Line 2: status: says that it is switched off"),
        (export("Is Active", "0"), "Line 2: is active: says that it is switched off"),
        (export("deleted_at", "2026-01-01"), "Line 2: deleted_at: says that it is switched off"),
        (export("disabled_at", "2026-01-01"), "Line 2: disabled_at: says that it is switched"),
        (export("livemode", "false"), "Line 2: livemode: says that it is for tests"),
        (export("enabled_events", "payment.failed"), "looks like events"),
        (export("Event Types", "payment.failed"), "looks like events"),
        (export("custom_headers", "A: 1"), "looks like headers"),
        (export("disable", "true"), "looks like disabled"),
        (export("notes", '"unclosed', "swallowed"), "Line 2 has a quote that does not close"),
        (export("notes", "").replace("secret-of", '"secret"-of'), "Line 2 has a quote"),
        (export("notes", "").replace("-the-", "****"), "Line 2: secret: has been masked"),
        (export("notes", "").replace("1,", '="01",'), "Line 2: merchant: is a formula"),
        (f"{SHOP}\n{HEADER}", "Line 1: It is above the header"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(run, file, reason):
    report = run(file)

    assert reason in report
    assert "Failed" in report
    assert not Merchant.objects.exists()


def test_joined_exports_each_keep_their_own_header(run):
    second = export("disabled", "true").replace("/hook", "/second")

    run(export("enabled", "true") + "\n" + second)

    assert [each.status for each in Endpoint.objects.order_by("url")] == ["ACTIVE", "DISABLED"]


def test_a_column_with_no_name_is_listed_as_ignored(run):
    assert "Ignored columns: column 6\n" in run(export(",events", "something,"))


def test_two_spellings_of_one_key_are_one_shared_secret(run):
    rows = [
        f"{n},Shop,a@example.com,https://a.example,{prefix}AAECAwQFBgcICQoLDA0ODw{padding},"
        for n, prefix, padding in [(1, "whsec_", "=="), (2, "", "")]
    ]

    assert run("\n".join([HEADER, *rows])).count("is also another merchant's") == 2
