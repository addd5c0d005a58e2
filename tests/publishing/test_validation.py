"""What publishing refuses, and how it says so."""

import pytest

from tests.steps import PAYMENT, event_for
from webhooks import publishing
from webhooks.contract.refusals import Invalid
from webhooks.models import Event

pytestmark = pytest.mark.django_db


def with_amount(amount):
    return f'{{"payment_id":"pay_1","currency":"EUR","amount":{amount}}}'


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"merchant": None}, "merchant: is required"),
        ({"merchant": "nobody"}, "merchant: there is no merchant 'nobody'"),
        ({"merchant": "a\0b"}, "merchant: must be one line of text, but holds U+0000"),
        ({"type": "payment.capture"}, "type: 'payment.capture' is not in the catalogue, which has"),
        ({"type": "webhook.ping"}, "type: 'webhook.ping' is not in the catalogue"),
        ({"type": ["payment.captured"]}, "type: must be text"),
        ({"idempotencyKey": "k"}, "idempotencyKey: is not a field"),
        ({"idempotency_key": "k" * 256}, "idempotency_key: is 256 characters long"),
        ({"subject": "a\r\nb"}, "subject: must be one line"),
        ({"time": "17/04/2026"}, "time: must be a date or time"),
        ({"data": None}, "data: is required"),
        ({"data": {"amount": 1, "currency": "EUR"}}, "data.payment_id: is required"),
        ({"data": PAYMENT | {"currency": "EURO"}}, "data.currency: "),
        ({"data": PAYMENT | {"currency": "EUR\n"}}, "data.currency: "),
        ({"data": PAYMENT | {"payment_id": "a\0b"}}, "data.payment_id: "),
        ({"data": PAYMENT | {"order_id": "a\0b"}}, "data.order_id: "),
        ({"data": PAYMENT | {"note": "\ud83d"}}, "data: holds a lone surrogate"),
        ({"data": with_amount("10.00")}, "data.amount: must be written as a whole number"),
        *(
            ({"data": with_amount(amount)}, "data.amount: ")
            for amount in (
                "19.99",
                '"1999"',
                "true",
                "null",
                "1e400",
                "1e999999999",
                "1e-999999999",
            )
        ),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_a_bad_event_is_refused_with_its_field_and_the_cause(merchant, change, message):
    with pytest.raises(Invalid) as refusal:
        publishing.publish_event(event_for(merchant) | change)

    assert str(refusal.value).startswith(message)
    assert not Event.objects.exists()


def test_a_refusal_does_not_repeat_payment_data(merchant):
    with pytest.raises(Invalid) as refusal:
        publishing.publish(merchant.id, "payment.captured", PAYMENT | {"amount": "4242 4242"})

    assert "4242" not in str(refusal.value)


def test_blank_options_count_as_not_given(merchant):
    for _ in range(2):
        publishing.publish(
            f" {merchant.id}\n",
            "payment.failed ",
            PAYMENT,
            idempotency_key=" ",
            subject="",
            time="",
        )

    assert list(Event.objects.values_list("idempotency_key", "subject")) == [(None, None)] * 2


def test_the_longest_texts_fit_every_index(merchant):
    longest = "".join(chr(0x20000 + index * 97) for index in range(255))
    data = PAYMENT | {"payment_id": longest, "order_id": longest}

    publishing.publish(
        merchant.id, "payment.failed", data, idempotency_key=longest, subject=longest
    )

    assert Event.objects.filter(payment_id=longest, order_id=longest, subject=longest).exists()
