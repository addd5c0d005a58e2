"""An email shows as sent only to the addresses for which a mail server took it."""

import pytest
from django.utils import timezone

from merchants.models import PLATFORM, Merchant
from webhooks.messaging import notices
from webhooks.models import Notice


@pytest.fixture(autouse=True)
def _smtp(settings, mailbox):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
    settings.WEBHOOKS_OPS_EMAILS = []


@pytest.fixture
def shop(merchant):
    merchant.notice_addresses = ["dev@bücher.example"]
    merchant.save()
    return merchant


def send(merchant):
    notices.store("key", merchant, "Trouble", "Text")
    notices.send_due()
    return Notice.objects.get()


def test_a_sent_email_names_who_got_it(support, shop, mailbox):
    page = support.open(send(shop))

    assert "Status Sent What happened" in page
    assert "Sent to acme@example.com dev@bücher.example" in page
    assert len(mailbox.messages("dev@xn--bcher-kva.example")) == 1
    assert "went to nobody" not in support.open("/admin/")


@pytest.mark.parametrize("merchant_id", [None, PLATFORM])
def test_with_no_operators_address_an_email_went_to_nobody(
    support, merchant_id, settings, mailbox, clock
):
    platform = merchant_id and Merchant.objects.get_or_create(id=merchant_id)[0]
    notice = send(platform)

    assert "Went to nobody" in support.open(Notice)
    assert "Sent" not in support.open(Notice)
    assert "WEBHOOKS_OPS_EMAILS is not set" in support.open(notice)
    assert "1 email went to nobody, for lack of WEBHOOKS_OPS_EMAILS" in support.open("/admin/")

    # Stale alerts do not pour in once there is an address.
    settings.WEBHOOKS_OPS_EMAILS = ["oncall@example.com"]
    clock.shift(3600)
    notices.send_due()
    assert mailbox.messages() == []


@pytest.mark.parametrize("backend", ["console", "dummy", "filebased"])
def test_with_no_mail_server_an_email_was_not_sent(support, merchant, settings, tmp_path, backend):
    settings.EMAIL_BACKEND = f"django.core.mail.backends.{backend}.EmailBackend"
    settings.EMAIL_FILE_PATH = tmp_path

    assert "Status Not emailed" in support.open(send(merchant))
    assert "1 email went to nobody, for lack of EMAIL_URL" in support.open("/admin/")


def test_an_address_that_the_server_refuses_is_named(support, shop, mailbox):
    mailbox.refusals[shop.email] = "550 No such user"

    page = support.open(send(shop))

    assert "Status Sent to some" in page
    assert "Sent to dev@bücher.example" in page
    assert "acme@example.com was refused: 550 'No such user'" in page


def test_an_email_that_no_address_took_keeps_waiting(support, merchant, mailbox):
    mailbox.refusals[merchant.email] = "550 No such user"

    assert "Status Waiting" in support.open(send(merchant))


def test_an_address_that_is_refused_for_now_gets_it_later_and_no_other_twice(
    support, shop, mailbox, clock
):
    mailbox.refusals[shop.email] = "451 Try again"
    notice = send(shop)
    assert "Status Waiting" in support.open(notice)

    mailbox.refusals.clear()
    clock.shift(60)
    notices.send_due()

    assert "Status Sent What happened" in support.open(notice)
    assert (len(mailbox.messages()), len(mailbox.messages(shop.email))) == (2, 1)


def test_an_address_that_is_always_refused_for_now_is_given_up(support, shop, mailbox, clock):
    mailbox.refusals[shop.email] = "450 Domain not found"
    notice = send(shop)

    clock.shift(3600)
    notices.send_due()

    assert "Status Sent to some" in support.open(notice)
    assert len(mailbox.messages()) == 1


def test_an_email_from_before_outcomes_were_recorded_does_not_claim_one(support):
    assert "Status Not recorded" in support.open(Notice.objects.create(sent_at=timezone.now()))
