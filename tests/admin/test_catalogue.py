import html
import json
import re

import pytest

from tests.admin.pages import last_change
from tests.captures import SCHEMA_2, TYPE, V1, V2, predicate, put
from webhooks.admin.display import list_url, url_of
from webhooks.models import Event, EventType

SECOND = {"description": "Nested.", "schema": json.dumps(SCHEMA_2), "example": json.dumps(V2)}


@pytest.fixture
def first(db):
    return EventType.objects.get(name=TYPE, version=1)


def form_url(kind, name):
    return url_of(kind).replace("change", name)


def as_shown(page):
    """The form's values, as a browser would send them back."""
    areas = re.findall(r'<textarea name="(\w+)"[^>]*>(.*?)</textarea>', page.html, re.S)
    lines = re.findall(r'<input type="text" name="(\w+)" value="([^"]*)"', page.html)
    return {name: html.unescape(value).replace("\n", "\r\n") for name, value in areas + lines}


def test_a_version_goes_from_draft_to_live_and_its_forerunner_is_deprecated(
    operations, first, endpoint, make_endpoint, make_merchant, receiver
):
    assert "Draft" in operations.post(form_url(first, "next"), **SECOND)
    second = EventType.objects.get(name=TYPE, version=2)
    assert "amount is removed" in operations.press(second, "make_live")
    make_endpoint(receiver.url("/moved"), make_merchant("moved"))

    edit = form_url(first, "edit")
    form = as_shown(operations.open(edit)) | {"deprecated_at": "2090-01-01"}
    assert "180 days' notice" in operations.post(edit, **form, sunset_at="2090-02-01")
    page = operations.post(edit, **form, sunset_at="2091-01-01 12:00")

    assert "Still on this version 1 endpoint of 1 merchant" in page
    assert "acme@example.com" in page
    assert "moved@example.com" not in page
    assert last_change() == ("operations", "event_type.updated", f"{TYPE} v1")
    assert "Deprecated" in operations.open(EventType)
    before = list(EventType.objects.values())
    operations.post(edit, **as_shown(operations.open(edit)))
    assert list(EventType.objects.values()) == before


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({}, "amount is removed"), ({"schema": "{type: object}"}, "“Schema” is not valid JSON")],
)
def test_a_refused_edit_says_why_and_keeps_what_was_typed(operations, first, fields, reason):
    page = operations.post(form_url(first, "edit"), **SECOND | fields)

    assert reason in page
    assert as_shown(page)["schema"].strip() == (SECOND | fields)["schema"]


def test_a_new_type_cannot_overwrite_one(operations):
    url = f"{list_url(EventType)}new/"

    assert "Saved refund.made v1" in operations.post(url, type=" refund.made ", **SECOND)
    assert "in the catalogue already" in operations.post(url, type="refund.made", **SECOND)


def test_only_operations_change_the_catalogue(support, first):
    draft = put(2)
    urls = [form_url(first, "edit"), form_url(first, "next"), f"{list_url(EventType)}new/"]

    assert {support.post(url, type="a.b", **SECOND).status for url in urls} == {403}
    assert support.press(draft, "make_live").status == 403


def test_an_events_page_says_which_predicate_excluded_it(support, make_endpoint, publish):
    make_endpoint(filters=[predicate("amount", "gt", 5000)])

    assert "amount is above 5000" in support.open(Event.objects.get(id=publish(data=V1).id))
