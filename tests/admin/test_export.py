import csv
import io

import pytest

from tests.admin.pages import PRIVATE_DATA, last_change
from webhooks.admin import exportable
from webhooks.admin.display import list_url
from webhooks.admin.models import DeadLetter
from webhooks.models import Delivery, Event, RejectedPublish
from webhooks.support import export


def download(staff, model, **filters):
    response = staff.client.get(f"{list_url(model)}export/", filters)
    chunks = list(response.streaming_content)
    return chunks, list(csv.DictReader(io.StringIO(b"".join(chunks).decode("utf-8-sig"))))


def as_cell(value):
    return list(csv.reader(io.StringIO("".join(export.as_csv(["h"], [[[value]]])), "")))[1][0]


def test_dead_letters_stream_a_page_at_a_time(support, attempted, monkeypatch):
    monkeypatch.setattr(exportable, "EXPORT_STEP", 2)
    for order_id in ("Größe", "=1+1", "007"):
        attempted(404, order_id)
    attempted(200)

    chunks, rows = download(support, DeadLetter, merchant="acme")

    assert len(chunks) == 1 + 2
    assert [row["order_id"] for row in rows] == ["'007", "'=1+1", "Größe"]
    assert {(row["attempts"], row["last_status_code"]) for row in rows} == {("1", "404")}
    assert last_change()[:2] == ("support", "dead_letters.exported")


def test_rejected_publishes_are_exported_with_their_payloads(support, reject):
    reject("task-1")
    reject("task-2", merchant="other")

    _, [row] = download(support, RejectedPublish, reason="newcomer")

    assert row["task_id"] == "task-1"
    assert PRIVATE_DATA in row["payload"]


@pytest.mark.parametrize(
    "text",
    [
        "=1+1",
        " =1",
        "+1",
        "-1",
        "@A1",
        "\tx",
        "\r=1",
        "＝1",
        "0012",
        "7615917337495251231",
        "1e5",
        "3/4",
    ],
)
def test_what_a_spreadsheet_would_run_or_respell_is_marked_as_text(text):
    assert as_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["pay_1", 'a,"b"', "a;=1", "two\nlines"])
def test_other_text_is_unchanged(text):
    assert as_cell(text) == text


def test_events_and_deliveries_are_exported_as_they_are_filtered(support, attempted, monkeypatch):
    monkeypatch.setattr(exportable, "EXPORT_STEP", 1)
    for status, order_id in ((200, "A-1"), (404, "A-2"), (200, "A-3")):
        attempted(status, order_id)

    _, events = download(support, Event, merchant="acme")
    _, deliveries = download(support, Delivery, delivered_since="2020-01-01")

    assert [row["deliveries"] for row in events] == ["DELIVERED", "DEAD", "DELIVERED"]
    assert [(row["order_id"], row["status"]) for row in deliveries] == [
        ("A-3", "DELIVERED"),
        ("A-1", "DELIVERED"),
    ]
    assert last_change()[:2] == ("support", "deliveries.exported")
