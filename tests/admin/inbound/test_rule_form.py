import json

import pytest

from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.admin.display import url_of
from webhooks.inbound import counts, trials
from webhooks.inbound.models import Forward, Provider, Receipt, Rule, Transition
from webhooks.models import Event, EventType


@pytest.fixture
def form(operations, make_merchant):
    make_merchant("shop")
    provider = Provider.objects.create(name="cards", scheme="stripe")
    return operations.open(url_of(provider).replace("change", "rules/new"))


def attempt(form, event, **typed):
    return form.submit(sample=json.dumps(event), **{"try": ""}, **typed)


def test_the_ready_rule_is_tried_with_no_effect_and_then_saved(form):
    tried = attempt(form, payment_intent(id="pi_1"))

    assert "It would publish this for shop" in tried
    assert '"payment_id": "pi_1"' in tried
    assert [model.objects.count() for model in (Rule, Event, Receipt, Transition)] == [0] * 4
    assert "The rule is saved" in tried.submit()
    assert (Rule.objects.get().options, Event.objects.count()) == (CAPTURED, 0)


def test_a_trial_says_what_would_really_happen(form):
    provider, event = Provider.objects.get(), payment_intent()
    without_id = {name: value for name, value in event.items() if name != "id"}

    assert "would be ignored, because it is a test" in attempt(form, event | {"livemode": False})
    assert "would be refused with a 400" in attempt(form, without_id)
    Rule.objects.create(
        provider=provider, event_type="payment_intent.*", handler="forward", options={"task": "a.b"}
    )
    taken = attempt(form, event, event_type="*")
    assert "The closer rule for payment_intent.* would take it" in taken
    assert ("Queued for a.b" in taken, "would publish" in taken) == (True, False)
    assert (Rule.objects.count(), Receipt.objects.count(), Forward.objects.count()) == (1, 0, 0)


def test_a_trial_knows_a_duplicate_and_a_disabled_provider(stripe):
    event = payment_intent("evt_1", id="pi_1")
    stripe.sign(event).send()
    Provider.objects.update(enabled=False)

    trial = trials.run(Rule.objects.get(), json.dumps(event).encode())

    assert "disabled, so it would be refused" in trial.summary
    assert "it would be a duplicate" in trial.summary
    assert not trial.as_meant


def test_a_type_that_a_rule_publishes_cannot_be_deleted(form, operations):
    form.submit()
    captured = EventType.objects.get(name="payment.captured")

    for page in (operations.open(url_of(captured, "delete")), operations.press(captured, "delete")):
        assert "The inbound rule for payment_intent.succeeded from cards publishes" in page
        assert "can go" not in page
    Rule.objects.all().delete()
    assert "it can go" in operations.open(url_of(captured, "delete"))
    assert EventType.objects.filter(name="payment.captured").exists()


def test_trying_a_forward_queues_nothing(form):
    options = json.dumps({"task": "ledger.book"})

    assert "Queued for ledger.book" in attempt(
        form, payment_intent(), handler="forward", options=options
    )
    assert not Forward.objects.exists()


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (json.dumps(payment_intent(metadata={})), "does not fit the rule. merchant"),
        (json.dumps(payment_intent(type="charge.failed")), "Its type is charge.failed"),
        ("{not json", "is not valid JSON"),
    ],
)
def test_a_rule_is_not_saved_if_the_pasted_event_does_not_fit(form, sample, cause):
    page = form.submit(sample=sample)

    assert cause in page
    assert (page.fields["sample"], Rule.objects.count()) == (sample, 0)


def test_a_merchant_without_its_equals_sign_is_refused(form):
    page = form.submit(options=json.dumps(CAPTURED | {"merchant": "shop"}))

    assert 'Write "=shop" for that merchant' in page
    assert not Rule.objects.exists()


def test_a_providers_page_says_when_its_events_fail_or_are_all_refused(operations, stripe):
    provider = Provider.objects.get()
    stripe.with_new_key("wrong").sign().send()
    counts.flush()
    assert "Refusing requests" in operations.open(provider)

    stripe.sign(payment_intent(metadata={})).send()

    page = operations.open(provider)
    assert ("Events are failing" in page, "Receiving" in page) == (True, False)
    assert "failed with: merchant" in page


def test_a_second_save_does_not_enable_a_provider_again(operations, stripe):
    url = url_of(Provider.objects.get()).replace("change", "settings")
    first, second = operations.open(url), operations.open(url)
    first.submit(enabled=None)

    conflict = second.submit(tolerance_seconds="200")

    assert "Enabled: now off" in conflict
    conflict.submit()
    assert Provider.objects.values_list("enabled", "tolerance_seconds").get() == (False, 200)
