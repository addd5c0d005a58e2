"""The support story for each group: a real browser, and the real processes behind `serve`."""

import csv
import json
import re
import uuid

import pytest
from playwright.sync_api import expect

from testbed import Answer, Stack, payment, wait_until
from tests.admin.pages import PRIVATE_DATA, PRIVATE_RESPONSE

PASSWORD = "correct horse battery"
PATIENCE_MS = 60_000
HIRE = f"""
from django.contrib.auth.models import Group, User
for group in Group.objects.all():
    User.objects.create_user(group.name, password="{PASSWORD}", is_staff=True).groups.add(group)
"""
ENQUEUE = """
from celery import current_app
current_app.send_task("webhooks.publish", kwargs={!r})
"""


@pytest.fixture(scope="module")
def stack(ca):
    expect.set_options(timeout=PATIENCE_MS)
    environment = {
        "WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8",
        "WEBHOOKS_CA_BUNDLE": str(ca.bundle),
        "WEBHOOKS_RETRY_DELAYS": "3600",
    }
    with Stack(environment) as stack:
        stack.start()
        stack.manage("shell", "--command", HIRE)
        yield stack


@pytest.fixture
def shop(stack, receiver):
    shop = stack.platform.create_merchant()
    shop.endpoint = shop.create_endpoint(receiver.url())
    return shop


@pytest.fixture
def lose_order(shop, receiver):
    """Publishes an order that the shop's server refuses, and returns its number."""

    def lose_order(status=404):
        receiver.answer(Answer(status, body=PRIVATE_RESPONSE.encode()))
        number = str(uuid.uuid4().int % 10**9)
        event_id = shop.publish(data=payment(order_id=number, metadata={"note": PRIVATE_DATA}))
        [delivery] = shop.deliveries(event_id=event_id)
        wait_until(lambda: shop.get(f"/deliveries/{delivery['id']}")["attempts"])
        return number

    return lose_order


def log_in(page, stack, group):
    page.goto(f"{stack.url}/admin/")
    page.get_by_label("Username").fill(group)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def sees(page, text):
    expect(page.get_by_role("main")).to_contain_text(text, timeout=PATIENCE_MS)


def test_a_viewer_can_say_what_happened_but_sees_no_payload_and_no_button(page, stack, lose_order):
    number = lose_order()
    log_in(page, stack, "viewer")
    expect(page.get_by_role("img", name="Deliveries and failures")).to_be_visible()

    search(page, f"we never got the webhook for order #{number}.")
    sees(page, "We gave up, because a 404 answer ends the retries")
    assert PRIVATE_DATA not in page.content()
    follow(page, "Open delivery")

    sees(page, "Check the URL's path")
    assert PRIVATE_DATA not in page.content()
    assert PRIVATE_RESPONSE not in page.content()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_support_finds_a_lost_order_and_puts_it_right(page, stack, shop, receiver, lose_order):
    first, *others = (lose_order() for _ in range(3))
    waiting = lose_order(503)
    log_in(page, stack, "support")

    search(page, f"Order {first}")
    sees(page, PRIVATE_DATA)
    follow(page, "Open delivery")
    expect(page.get_by_text(PRIVATE_RESPONSE)).to_be_visible()
    receiver.answer(200)
    follow(page, receiver.url())
    press(page, "Ping and verify")
    sees(page, "It has missed 3 events")

    search(page, waiting)
    follow(page, "Open delivery")
    press(page, "Retry now")
    sees(page, "It goes out now")

    search(page, shop.email)
    page.get_by_role("main").get_by_role("link", name="Dead letters").click()
    with page.expect_download() as download:
        follow(page, "Export CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert {row["order_id"] for row in csv.DictReader(file)} == {
            f"'{n}" for n in (first, *others)
        }
    follow(page, "Replay all that match")
    press(page, "Replay 3 dead letters")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Finished")

    wait_until(lambda: len(shop.deliveries(status="DELIVERED")) == 4)
    resent = {json.loads(r.body)["data"].get("order_id") for r in receiver.requests[4:]}
    assert resent == {None, waiting, first, *others}
    follow(page, "Audit log")
    expect(
        page.get_by_role("row", name=re.compile("Dead letters started.*support"))
    ).to_be_visible()


def test_operations_disables_an_endpoint_and_replays_a_rejected_publish(page, stack, receiver):
    event = {"merchant": "newcomer", "type": "payment.captured", "data": payment()}
    stack.manage("shell", "--command", ENQUEUE.format(event))
    log_in(page, stack, "operations")
    rejected = page.get_by_role("link", name="Rejected 1")
    wait_until(lambda: page.reload() and rejected.is_visible(), timeout=60, interval=0.2)
    shop = stack.platform.create_merchant("newcomer")
    endpoint = shop.create_endpoint(receiver.url())

    search(page, endpoint["id"].upper())
    follow(page, "Disable…")
    page.get_by_label("Reason").fill("Not live yet")
    press(page, "Disable")
    follow(page, "Rejected publishes")
    sees(page, "there is no merchant 'newcomer'")
    page.get_by_role("table").get_by_role("link").click()
    press(page, "Replay")
    sees(page, "Staff disabled the endpoint (“Not live yet”)")
    assert receiver.requests == []

    follow(page, receiver.url())
    press(page, "Enable")

    [request] = receiver.wait_for(1)
    assert json.loads(request.body)["data"] == event["data"]


def test_pages_follow_the_colour_scheme_and_fit_a_phone(page, stack):
    log_in(page, stack, "viewer")
    heading = page.get_by_role("heading", name="Overview")

    expect(heading).to_have_css("color", "rgb(28, 35, 48)")
    page.emulate_media(color_scheme="dark")
    expect(heading).to_have_css("color", "rgb(228, 232, 239)")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
