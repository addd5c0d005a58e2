import pytest

from merchants.models import Merchant
from tests import races
from webhooks.messaging import notices
from webhooks.models import Notice

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _smtp(settings, mailbox):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port


def queue(key, merchant, subject="Subject"):
    notices.queue(key, merchant, subject, "webhooks/email/endpoint_errors.txt", endpoint=key)


def test_a_mail_server_that_is_down_loses_no_notice(merchant, mailbox, clock):
    mailbox.stop()
    queue("one", merchant)
    queue("two", merchant)
    for _ in range(40):
        notices.send_due()
        clock.shift(3600)
    assert all("ConnectionRefused" in notice.last_error for notice in Notice.objects.all())

    mailbox.start()
    notices.send_due()
    clock.shift(3600)
    notices.send_due()

    bodies = [message.get_content() for message in mailbox.messages(merchant.email)]
    assert sorted(body.split()[0] for body in bodies) == ["one", "two"]


@races.committing
def test_two_workers_send_each_notice_once(merchant, mailbox):
    for key in "abcdeabcde":
        queue(key, merchant)

    races.at_once(notices.send_due, notices.send_due)

    assert len(mailbox.messages()) == 5


def test_a_bad_address_delays_nobody_else_and_can_be_corrected(merchant, mailbox, clock):
    broken = Merchant.objects.create(id="broken", name="Broken", email="two\nlines@shop.example")
    queue("one", broken)
    queue("two", merchant)
    notices.send_due()
    assert len(mailbox.messages()) == 1

    Merchant.objects.filter(id=broken.id).update(email="fixed@shop.example")
    clock.shift(60)
    notices.send_due()

    assert len(mailbox.messages("fixed@shop.example")) == 1


def test_a_notice_for_operators_goes_to_all_of_them_and_its_subject_stays_one_line(
    mailbox, settings
):
    settings.WEBHOOKS_OPS_EMAILS = ["a@ops.example", "b@ops.example"]
    queue("one", None, "Alert\r\nBcc: c@ops.example")

    notices.send_due()

    [message] = mailbox.messages("b@ops.example")
    assert message["Subject"] == "Alert Bcc: c@ops.example"
    assert mailbox.messages("c@ops.example") == []
