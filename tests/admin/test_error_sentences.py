"""A refusal reads as a sentence on whichever form it reaches."""

import ast
from pathlib import Path

import pytest

import webhooks
from tests import steps
from tests.portal.visitor import ENDPOINT_FORM, Visitor
from webhooks.admin.display import url_of
from webhooks.catalogue import editing
from webhooks.forms import errors
from webhooks.models import Delivery, EventType

REFUSALS = {"Invalid", "Conflict", "TooLarge", "NotFound", "Forbidden", "Gone"}
CONTENT = {"schema": {"properties": {"id": {}}}, "example": {}, "description": "A refund."}


def written_reasons():
    """The start of each reason that is written out in the call that raises it."""
    for path in Path(webhooks.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") in REFUSALS:
                reason = call.args[0]
                start = reason.values[0] if isinstance(reason, ast.JoinedStr) else reason
                if isinstance(start, ast.Constant):
                    yield start.value


def test_every_reason_is_a_sentence_or_starts_with_a_verb_that_forms_know():
    lowercase = [reason for reason in written_reasons() if reason[0].islower()]

    assert len(lowercase) > 100
    assert [reason for reason in lowercase if reason.split()[0] not in errors.VERBS] == []


def test_a_refusal_of_something_that_is_not_on_the_form(operations):
    editing.put(steps.STAFF, "refund.made", 1, live=False, **CONTENT)
    second, _ = editing.put(steps.STAFF, "refund.made", 2, **CONTENT)

    page = operations.open(url_of(second, "make_live")).submit()

    assert "Make refund.made v1 live first." in page
    assert "The live" not in page


def test_no_sentence_names_a_field_as_the_api_does(operations):
    edit = operations.open(f"/admin/webhooks/eventtype/{EventType.objects.first().id}/edit/")

    assert "“Deprecation” is required if there is a sunset." in edit.submit(sunset_at="2999-01-01")


def test_a_label_that_is_no_noun_is_quoted(operations):
    withdrawal = operations.open("/admin/webhooks/withdrawal/new/").submit()

    assert "“From” is required, unless you give event ids." in withdrawal
    assert "“Until” must be a date" in operations.open(Delivery, until="soon")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (
            {"headers": "Authorization: x", "jwt": "on"},
            "Both a custom header and the JWT set the Authorization header.",
        ),
        ({"headers": "Host: x"}, "“Host” is a header that we set"),
        ({"client_certificate": "x"}, "“Certificate” must be certificates in PEM"),
        (
            {"filter1-field": "amount", "filter1-op": "gt", "filter1-value": "much"},
            "“Value” must be a number",
        ),
    ],
)
def test_the_portals_errors(merchant, loopback, receiver, typed, said):
    assert said in Visitor.of(merchant).post("add", url=receiver.url(), **ENDPOINT_FORM, **typed)


def test_a_page_of_refusal_has_no_field_name(merchant, make_endpoint, publish):
    endpoint = make_endpoint(mode="test")

    page = Visitor.of(merchant).post("redeliver", publish(), endpoint)

    assert "did not work It is a test endpoint, and gets only test events." in page
