from io import StringIO

import pytest
from django.core.management import CommandError, call_command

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


@pytest.fixture
def run(db, tmp_path):
    """Returns all that it printed, with the error that it ended on."""

    def run(content, *options):
        file, output = tmp_path / "export.csv", StringIO()
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            call_command("import_endpoints", file, *options, stdout=output, stderr=output)
        except CommandError as error:
            output.write(f"Failed: {error}")
        assert "secret-of" not in output.getvalue()
        return output.getvalue()

    return run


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


def test_a_merchant_gets_no_more_endpoints_than_the_limit(run):
    rows = [f"1,One,a@example.com,https://a.example/{n},secret-of-the-first," for n in range(21)]

    assert "Line 22: A merchant can have 20" in run("\n".join([HEADER, *rows]))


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
