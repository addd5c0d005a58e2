import json

import pytest
from django.views.debug import ExceptionReporter

from merchants import audit
from merchants.models import AuditEntry
from tests.admin.pages import last_change
from tests.inbound.conftest import STAFF, provider_of
from tests.inbound.senders import CAPTURED, Sender
from webhooks.contract.refusals import Conflict
from webhooks.inbound import counts, providers
from webhooks.inbound.models import Key, Provider, Receipt, Rule
from webhooks.inbound.schemes import SCHEMES

PROVIDERS = "/admin/inbound/provider/"
ROUTE = "/v1/inbound/acquirer"
SETTINGS = {
    "tolerance_seconds": 300,
    "retry_horizon_hours": 72,
    "reversal_window_days": 180,
    "event_id_path": "id",
    "event_type_path": "type",
    "success_status": 200,
    "enabled": "on",
}
RULE = {"event_type": "charge.*", "handler": "publish", "options": json.dumps(CAPTURED)}


def under(sender, rest):
    return f"{PROVIDERS}{provider_of(sender).id}/{rest}/"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_operations_sets_up_a_provider_from_pasted_text(operations, scheme):
    sender = Sender("acquirer", scheme)
    assert f"{PROVIDERS}new/" in operations.open(Provider).links()

    page = operations.post(f"{PROVIDERS}new/", **SETTINGS, name=" Acquirer\u200b", scheme=scheme)
    assert "It has no key in use" in page
    assert ROUTE in page
    options = '\ufeff{\r\n"task": "ledger.book"\r\n}\r\n'
    rule = {"event_type": " * ", "handler": "forward", "once_per": "$.data.object.id"}
    assert "no key in use" in operations.post(under(sender, "rules/new"), **rule, options=options)
    pasted = f"\ufeff {sender.secret}\u200b\n".replace("\n", "\r\n")
    assert "Receiving" in operations.post(under(sender, "keys/new"), secret=pasted, key_id="first")

    assert sender.sign().send().status_code == 200
    assert Receipt.objects.get().outcome == "handled"
    assert list(AuditEntry.objects.order_by("id").values_list("actor", "action", "target")) == [
        ("operations", f"inbound.{what}_added", ROUTE) for what in ("provider", "rule", "key")
    ]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"name": "ACQUIRER"}, "already exists"),
        ({"name": "my bank"}, "Use letters, digits"),
        ({"name": "a\0b"}, "U+0000"),
        ({"tolerance_seconds": "5 min"}, "whole number"),
        ({"tolerance_seconds": 10**30}, "less than or equal to 3600"),
        ({"event_id_path": "a..b"}, "“Event id path” must be a path"),
        ({"success_status": 204, "success_body": "ok"}, "must be empty with a 204"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(operations, stripe, typed, cause):
    form = SETTINGS | {"name": "bank", "scheme": "stripe"} | typed
    assert cause in operations.post(f"{PROVIDERS}new/", **form)
    assert Provider.objects.count() == 1


def test_a_change_of_settings_takes_effect_and_is_logged(operations, stripe):
    assert stripe.sign(age=500).send().status_code == 400
    page = operations.post(under(stripe, "settings"), **SETTINGS | {"tolerance_seconds": 600})
    assert "tolerance seconds: 300 → 600" in page
    assert stripe.sign(age=500).send().status_code == 200

    assert "Disabled" in operations.post(under(stripe, "settings"), **SETTINGS | {"enabled": ""})
    assert stripe.sign().send().status_code == 400


def test_the_scheme_cannot_change_under_a_public_key(operations, make_sender):
    sender = make_sender("rfc9421-ed25519")
    operations.post(under(sender, "settings"), **SETTINGS, scheme="rfc9421-hmac", name="other")
    provider = provider_of(sender)
    assert provider.scheme == "rfc9421-ed25519"

    provider.scheme = "rfc9421-hmac"
    with pytest.raises(Conflict, match="scheme"):
        providers.save(provider, STAFF)


def test_a_key_is_rotated_and_the_old_one_retired(operations, stripe):
    new, old = stripe.with_new_key("second"), Key.objects.get()
    page = operations.post(under(stripe, "keys/new"), secret=new.secret, overlap_hours=24)
    assert f"retires {Key.objects.get(id=old.id).expires_at:%Y-%m-%d %H:%M:%S} UTC" in page
    assert [one.sign().send().status_code for one in (stripe, new)] == [200, 200]
    assert operations.open(old.provider).text.count("Last used") == 2

    retire = under(stripe, f"keys/{old.id}/retire")
    assert "cannot be undone" in operations.open(retire)
    assert Key.objects.get(id=old.id).state == "retiring"
    operations.post(retire)

    assert [one.sign().send().status_code for one in (stripe, new)] == [400, 200]
    assert last_change() == ("operations", "inbound.key_retired", ROUTE)


def test_a_refused_key_is_not_sent_back(operations, stripe, make_sender):
    url = under(make_sender(name="neighbour"), "keys/new")
    page = operations.post(url, secret=stripe.secret, key_id="again", overlap_hours=1)
    assert "“Key” is already in use" in page
    assert stripe.secret[6:] not in page.html


def test_a_secret_is_not_taken_for_a_key_id(operations, stripe):
    secret = stripe.with_new_key("").secret
    url = under(stripe, "keys/new")
    assert "holds a secret" in operations.post(url, secret=secret, key_id=secret, overlap_hours=1)
    assert Key.objects.count() == 1


def test_an_error_report_holds_no_key(operations, stripe, settings):
    settings.WEBHOOKS_ENCRYPTION_KEYS = []
    operations.client.raise_request_exception = False
    form = {"secret": stripe.with_new_key("").secret, "overlap_hours": 1}
    answer = operations.client.post(under(stripe, "keys/new"), form)
    report = ExceptionReporter(answer.wsgi_request, *answer.exc_info).get_traceback_html()
    assert "overlap_hours" in report
    assert form["secret"][6:] not in report


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"event_type": "payment_intent.succeeded"}, "already has a rule"),
        ({"event_type": "a.b, a.c"}, "must be one type"),
        ({"once_per": "data. id"}, "must be a path"),
        ({"options": ""}, "missing required field `type`"),
        ({"options": "{“type”: 1}"}, "line 1 column 2"),
        ({"options": "[]"}, "must be a JSON object"),
        ({"options": '{"type": "a", "type": "b"}'}, "repeats the key"),
        ({"options": '{"type": "\\u0000"}'}, "U+0000"),
        ({"options": '{"type": "\\ud800"}'}, "lone surrogate"),
        ({"options": '{"data": {"rate": 1e400}}'}, "Give a whole number"),
        ({"options": "[" * 10_000}, "levels deep"),
        ({"options": "x" * 20_001}, "at most 20000"),
        ({"options": json.dumps(CAPTURED | {"type": "<b>x</b>"})}, "'<b>x</b>' is not in the"),
        ({"options": json.dumps(CAPTURED | {"data": {}})}, "is required by payment.captured"),
    ],
    ids=range(14),
)
def test_a_wrong_rule_is_refused_with_the_cause(operations, stripe, typed, cause):
    assert cause in operations.post(under(stripe, "rules/new"), **RULE | typed)
    assert Rule.objects.count() == 1


def test_a_rule_is_changed_and_removed(operations, stripe):
    url = under(stripe, f"rules/{Rule.objects.get().id}")
    assert '"merchant": "data.object.metadata.merchant"' in operations.open(url)
    assert "payment_intent.succeeded → charge.*" in operations.post(url, **RULE)

    assert "It has no rule" in operations.post(f"{url}remove/")
    assert last_change() == ("operations", "inbound.rule_removed", ROUTE)


def test_a_providers_page_says_why_its_requests_are_refused(viewer, stripe, make_sender):
    for delivery in (stripe.sign(), stripe.sign(age=900), make_sender(name="b").sign(age=-900)):
        delivery.send()
    counts.flush()
    audit.record(STAFF, "merchant.updated", "acquirer", None)

    page = viewer.open(provider_of(stripe))

    assert "Accepted Handled 1 Refused It is authentic but too old" in page
    assert "future" not in page
    assert "Merchant updated" not in page
