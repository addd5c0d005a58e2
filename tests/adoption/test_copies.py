"""What `adopt_database --copy` cuts off, and what works afterwards."""

import pytest
from django.contrib.auth.models import User
from django.core import mail
from django.test import Client

from merchants import accounts, api_keys, audit
from merchants.models import PLATFORM, AuditEntry, Merchant
from tests.admin.pages import Staff
from tests.adoption.conftest import PRODUCTION, STAGING
from tests.api import calls
from tests.api.calls import Caller, answer, refusal
from tests.inbound.conftest import add_key, add_rule, allow_late, make_sender, provider_of
from tests.portal.visitor import Visitor, link_for
from tests.steps import OWNER, STAFF, recovery_job, statuses, suspend
from webhooks import endpoints
from webhooks.adoption import copies, public_url
from webhooks.contract.refusals import Conflict, NotFound
from webhooks.history import replay
from webhooks.inbound import providers, relay, reruns, review, trials
from webhooks.inbound.models import Forward, Receipt
from webhooks.keys import key_pairs, reencryption, token_rotation
from webhooks.messaging import notice_addresses, notices
from webhooks.models import BulkJob, Delivery, Endpoint, Event, RejectedPublish, Stop
from webhooks.operations import announcements
from webhooks.portal import visits
from webhooks.publishing import task_intake
from webhooks.staff import second_factor
from webhooks.support import jobs

__all__ = ["make_sender"]


def new_key(merchant):
    return Caller(calls.MERCHANT, api_keys.issue(audit.SYSTEM, merchant)[1])


def logged_in():
    client = Client()
    root, _ = User.objects.get_or_create(username="root", is_staff=True, is_superuser=True)
    client.force_login(root)
    return Staff(client)


def test_only_endpoints_that_are_added_afterwards_get_anything(
    copy, make_endpoint, publish, dispatch, receiver, merchant
):
    accounts.update(STAFF, merchant, endpoint_limit=2)
    active = make_endpoint()
    suspend(make_endpoint())
    old = Event.objects.get(id=publish().id)
    assert statuses() == {"PENDING": 1, "HELD": 1}

    assert "2  deliveries cancelled" in copy()

    make_endpoint(receiver.url("/new"))
    new = publish()
    replay.redeliver(STAFF, old)
    assert replay.recover(STAFF, active, replay.window_start()) == 0
    assert statuses() == {"CANCELLED": 2, "PENDING": 2}
    replay.redeliver(STAFF, old, active)
    dispatch()
    assert {each.event_id for each in receiver.received("/new")} == {str(old.id), str(new.id)}
    assert len(receiver.received()) == 2


def test_a_copied_endpoint_can_only_be_read_and_deleted(copy, merchant, make_endpoint, receiver):
    client = {"token_url": receiver.url("/token"), "client_id": "us", "client_secret": "hush"}
    endpoint = make_endpoint(oauth=client)
    copy()
    shop, path = new_key(merchant), f"/endpoints/{endpoint.id}"

    for response in (
        shop.patch(path, enabled=True),
        shop.patch(path, url=receiver.url("/other")),
        shop.post(f"{path}/rotate-secret"),
        shop.post(f"{path}/test", event_type="payment.captured"),
        shop.post("/verify", endpoint_id=str(endpoint.id)),
    ):
        assert "copied from another installation" in refusal(response, 409)
    endpoint.refresh_from_db()
    with pytest.raises(Conflict):
        endpoints.enable(STAFF, endpoint)
    with pytest.raises(Conflict):
        endpoints.enable_for_merchant(STAFF, endpoint, "They asked")

    assert answer(shop.get(path))["status"] == "DISABLED"
    assert shop.delete(path).status_code == 204
    assert receiver.received() == []


def test_the_pages_of_what_was_copied_say_so(copy, merchant, make_endpoint, publish):
    endpoint = make_endpoint(headers={"X-Key": "hush"}, jwt=True, ed25519=True)
    event = Event.objects.get(id=publish().id)
    copy()
    owner, staff = Visitor.of(merchant), logged_in()

    for page in (
        *(owner.open("endpoint", endpoint), owner.open("delivery", Delivery.objects.get())),
        *map(staff.open, (endpoint, event, Delivery.objects.get())),
    ):
        assert "was copied from" in page
    for name in ("edit", "test", "rotate", "recover", "delete"):
        assert owner.open(name, endpoint).status == 200
    assert staff.open(merchant).status == owner.open("endpoints").status == 200


def test_no_secret_is_left(copy, shop, make_endpoint, make_sender, receiver):
    make_endpoint(headers={"X-Key": "hush"}, jwt=True)
    make_sender()
    answer(shop.send("POST", "/endpoints", {"url": receiver.url()}, idempotency_key="once"), 201)
    key_pairs.ensure()
    second_factor.propose(User.objects.create(username="sam"))
    assert len(reencryption.count_by_key()) == len(reencryption.COLUMNS)
    [original_key] = token_rotation.published()

    copy()

    # This one reads the history, and can sign nothing.
    assert [holds for _, holds in reencryption.count_by_key()] == ["private keys for payloads"]
    make_endpoint(jwt=True)
    [key] = token_rotation.published()
    assert key["kid"] != original_key["kid"]


def test_nobody_is_still_admitted(copy, merchant, platform, shop):
    owner, link, staff = Visitor.of(merchant), link_for(merchant), logged_in()

    copy()

    assert platform.get("/merchants").status_code == shop.get("/endpoints").status_code == 401
    assert owner.open("endpoints").status == 403
    assert staff.open(Endpoint).path == "/admin/login/"
    with pytest.raises(NotFound):
        visits.enter(link)


def test_only_addresses_that_are_given_afterwards_get_email(copy, merchant, settings):
    settings.WEBHOOKS_OPS_EMAILS = []
    owners = [merchant, accounts.find(PLATFORM)]
    for owner in owners:
        notice_addresses.save(OWNER, owner, ["oncall@merchant.example"])
    notices.store("waiting", merchant, "Waiting", "")

    copy()

    for owner in owners:
        notices.store(f"later:{owner.id}", owner, "Later", "")
    notices.send_due()
    accounts.update(STAFF, Merchant.objects.get(id=merchant.id), email="tester@example.com")
    notices.store("new", merchant, "New", "")
    notices.send_due()
    assert [(each.subject, each.to) for each in mail.outbox] == [("New", ["tester@example.com"])]


def test_a_copied_provider_accepts_runs_and_forwards_nothing(copy, make_sender):
    sender = make_sender()
    add_rule(sender, "charge.*", "forward", {"task": "ledger.book"})
    allow_late(sender)
    for type, age in (("charge.paid", 0), ("other", 0), ("payment_intent.succeeded", 3600)):
        assert sender.sign({"id": type, "type": type}, age=age).send().status_code == 200
    assert Forward.objects.count() == 1

    copy()

    forwarded, ignored, late = Receipt.objects.order_by("id")
    provider = provider_of(sender)
    provider.enabled = True
    assert sender.sign().send().status_code == 400
    for attempt in (
        lambda: providers.save(provider, STAFF),
        lambda: add_key(sender),
        lambda: trials.run(provider.rules.first(), b"{}"),
        lambda: relay.send_again(forwarded, STAFF),
        lambda: reruns.run_again(ignored, STAFF),
        lambda: review.approve(late, STAFF),
    ):
        with pytest.raises(Conflict):
            attempt()
    assert not Forward.objects.exists()
    assert "copied from another installation" in logged_in().open(provider)
    assert make_sender(name="staging").sign().send().status_code == 200


def test_waiting_work_ends_and_is_not_announced(copy, endpoint, make_endpoint, publish):
    publish()
    recovery_job(endpoint)
    Stop.objects.create(reason="A bad deploy", priority=10, created_by="support")
    task_intake.accept_one("task", (), {"merchant": "nobody"})

    copy()

    make_endpoint(merchant=accounts.find(PLATFORM))
    jobs.run()
    announcements.announce()
    assert BulkJob.objects.get().status == "STOPPED"
    assert not Stop.objects.in_force().exists()
    assert not RejectedPublish.objects.waiting().exists()
    assert statuses() == {"CANCELLED": 1}


def test_it_is_audited(copy, endpoint, shop):
    copy()

    detail = AuditEntry.objects.get(action="database.copied").detail
    assert detail["public_url"] == {"from": PRODUCTION, "to": STAGING}
    assert detail["endpoints_disabled"] == detail["keys_revoked"] == 1
    assert AuditEntry.objects.filter(action="key.revoked").count() == 1


def test_one_that_is_interrupted_changes_nothing(copy, endpoint, monkeypatch):
    def interrupt(label):
        raise KeyboardInterrupt

    monkeypatch.setattr(copies.reencryption, "retire_unused_data_keys", interrupt)

    with pytest.raises(KeyboardInterrupt):
        copy()

    assert Endpoint.objects.get().status == "ACTIVE"
    assert public_url.remembered() == PRODUCTION
