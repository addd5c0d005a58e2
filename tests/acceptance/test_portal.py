"""The portal in Chromium, against the Procfile's processes and a real TLS receiver."""

import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from testbed import Answer, payment, wait_until
from tests import accessibility
from tests.acceptance.deliveries import POLL_SECONDS, wait_for_count, wait_for_delivery
from tests.portal import routes
from tests.steps import signed_with

END_THE_WAIT = """
UPDATE webhooks_delivery SET due_at = now() WHERE endpoint_id = %s;
UPDATE webhooks_endpointstate SET next_send_at = 0 WHERE endpoint_id = %s
"""


@pytest.fixture(autouse=True)
def policy_is_kept(page):
    messages = []
    page.on("console", lambda message: messages.append(message.text))
    yield
    assert not [text for text in messages if "Content Security Policy" in text]


def link_for(merchant):
    url = merchant.platform.post(f"/merchants/{merchant.id}/portal-links")["url"]
    return url.replace("//localhost:", "//127.0.0.1:")


def enter(page, merchant):
    page.goto(link_for(merchant))
    press(page, "Open the portal")
    expect(page.get_by_role("banner")).to_contain_text(merchant.id)


def press(page, name):
    button = page.get_by_role("button", name=name, exact=True)
    button.or_(page.get_by_role("link", name=name, exact=True)).click()
    page.wait_for_load_state()


def furnish(stack, merchant, receiver):
    """One record of each kind, with long names for a narrow screen to cope with."""
    mark = f"private_to_{merchant.id}".replace("-", "_") * 3
    endpoint = merchant.create_endpoint(receiver.url(f"/{mark}"), description=mark)
    event_id = merchant.publish(data=payment(order_id=mark))
    [delivery] = wait_until(lambda: merchant.deliveries(status="DELIVERED"), interval=POLL_SECONDS)
    # A job such as a recovery of over 10,000 events leaves behind.
    [(job_id,)] = stack.query(
        "INSERT INTO webhooks_bulkjob (kind, selection, requested_by, merchant_id, public_id,"
        " status, total, examined, sent, cursor, error, created_at, finished_at)"
        " SELECT 'recovery', jsonb_build_object('endpoint', id), '', merchant_id,"
        " gen_random_uuid(), 'FINISHED', 1, 1, 1, '', '', now(), now()"
        " FROM webhooks_endpoint WHERE merchant_id = %s RETURNING public_id::text",
        [merchant.id],
    )
    return {
        "job_id": job_id,
        "endpoint_id": endpoint["id"],
        "event_id": event_id,
        "delivery_id": delivery["id"],
    }


def test_register_test_fail_be_suspended_verify_drain_and_recover(stack, merchant, receiver, page):
    main = page.get_by_role("main")
    enter(page, merchant)

    # Register, with a slip first. Reloading neither shows the secret nor registers again.
    press(page, "Add an endpoint")
    page.get_by_label("Endpoint URL").fill(receiver.url().removeprefix("https://"))
    page.get_by_label("payment.captured", exact=True).check()
    press(page, "Add the endpoint")
    expect(page.get_by_role("alert")).to_contain_text("must start with https://")
    expect(page.get_by_label("Endpoint URL")).to_be_focused()
    page.get_by_label("Endpoint URL").fill(receiver.url())
    press(page, "Add the endpoint")
    secret = page.locator("#secret").inner_text()
    page.reload()
    expect(main).to_contain_text("Latest deliveries")
    expect(main).not_to_contain_text(secret)
    [endpoint] = merchant.all("/endpoints")
    assert endpoint["events"] == ["payment.captured"]
    overview = page.url

    press(page, "Send a test")
    press(page, "Send")
    expect(page.get_by_role("status")).to_contain_text("Delivered")
    assert signed_with(receiver.requests[0], secret)

    # Its route goes missing, so each event is a dead letter at once, until beat suspends it.
    receiver.answer(Answer(404, body=b"no such route"))
    dead = [merchant.publish(data=payment(order_id="A-1042")), *merchant.publish_many(49)]
    wait_until(lambda: merchant.all("/endpoints")[0]["suspended_at"], interval=POLL_SECONDS)
    held = merchant.publish_many(20)

    press(page, "Deliveries")
    page.get_by_label("Search").fill("order #a-1042")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row")).to_have_count(2)
    press(page, "payment.captured")
    expect(main).to_contain_text("a 404 answer ends the retries")
    expect(main).to_contain_text("no such route")

    press(page, "Endpoints")
    banner = page.get_by_role("region", name="Suspension")
    expect(banner).to_contain_text("answered 404 Not Found")
    expect(banner).to_contain_text("holding 20 events")
    press(page, "Verify and resume")
    expect(main).to_contain_text("still suspended")

    # It is mended. The page follows the drain by itself: five events pass, and then the rest.
    rest = threading.Event()
    receiver.answer(*[200] * 6, Answer(gate=rest))
    before = len(receiver.requests)
    press(page, "Verify again")
    drain = page.get_by_role("region", name="Drain")
    expect(drain).to_contain_text("5 of 20 delivered")
    rest.set()
    expect(drain).to_contain_text("20 of 20 delivered")

    press(page, "Recover…")
    press(page, "Recover 50 events")
    expect(page.get_by_role("status")).to_contain_text("50 events queued")
    wait_for_count(merchant, "DELIVERED", 70)
    _ping, *payments = receiver.requests[before:]
    assert {request.event_id for request in payments} == {*dead, *held}
    assert all(signed_with(request, secret) for request in payments)

    page.goto(overview)
    expect(main).to_contain_text("70 delivered")
    expect(page.locator(".banner")).to_have_count(0)


def test_a_link_is_opened_by_keyboard_and_its_token_is_sent_in_one_body_only(stack, merchant, page):
    link = link_for(merchant)
    token = urlsplit(link).fragment
    requests = []
    page.on("request", lambda request: requests.append(request))  # noqa: PLW0108 - no built-ins

    # A mail scanner may run the page's script, but presses nothing.
    page.goto(link)
    page.reload()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Endpoints")).to_be_visible()

    assert [r.method for r in requests if token in (r.post_data or "")] == ["POST"]
    assert not [r for r in requests if token in f"{r.url.partition('#')[0]}{r.all_headers()}"]
    assert token not in page.url + stack["web"].log()
    page.goto(f"{stack.url}/admin/")
    assert "/admin/login/" in page.url
    page.context.clear_cookies()
    page.goto(link)
    press(page, "Open the portal")
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    # Only the fragment differs, so the browser loads no page.
    page.goto(link_for(merchant))
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Open the portal")
    expect(page.get_by_role("heading", name="Endpoints")).to_be_visible()


def test_an_older_tab_signs_out_and_a_stopped_form_can_be_sent_again(merchant, receiver, page):
    endpoint = merchant.create_endpoint(receiver.url())
    enter(page, merchant)
    newer, answers = page.context.new_page(), []
    enter(newer, merchant)
    press(newer, endpoint["url"])
    press(newer, "Send a test")

    # The answer is held back in the browser, where it can wait for as long as the test takes.
    devtools = page.context.new_cdp_session(newer)
    devtools.on("Fetch.requestPaused", lambda answer: answers.append(answer))  # noqa: PLW0108
    devtools.send("Fetch.enable", {"patterns": [{"requestStage": "Response"}]})
    newer.get_by_role("button", name="Send", exact=True).click(no_wait_after=True)
    # The browser lets a request through only while the test is in one of its calls.
    wait_until(lambda: page.title() and answers)
    devtools.send("Page.stopLoading")
    devtools.send("Fetch.disable")
    expect(newer.locator("[aria-busy]")).to_have_count(0)
    press(newer, "Send")
    expect(newer.get_by_role("status")).to_contain_text("Delivered")

    press(page, "Sign out")
    newer.goto(page.url.removesuffix("leave/"))
    for tab in (page, newer):
        expect(tab.get_by_role("heading", name="You are signed out")).to_be_visible()


def test_conditions_are_added_tried_and_removed_and_enter_saves(stack, merchant, receiver, page):
    for amount in (500, 5000):
        merchant.publish(data=payment(amount=amount))
    enter(page, merchant)
    press(page, "Add an endpoint")

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Field of condition 1", exact=True).fill("currency")
    page.get_by_label("Value of condition 1", exact=True).fill("USD")
    press(page, "Add a condition")
    page.keyboard.type("amount")
    page.get_by_label("Comparison of condition 2").select_option(label="is above")
    page.get_by_label("Value of condition 2").fill("1000")
    page.get_by_role("button", name="Remove this condition").first.click()
    press(page, "Try on recent events")
    expect(page.get_by_role("status")).to_contain_text("1 of your last 2 events")
    assert merchant.all("/endpoints") == []

    page.get_by_label("Endpoint URL").fill(receiver.url())
    page.keyboard.press("Enter")
    expect(page.locator("#secret")).to_be_visible()
    [predicate] = merchant.all("/endpoints")[0]["filters"]
    assert (predicate["field"], predicate["op"], predicate["value"]) == ("amount", "gt", 1000)


def test_a_retrying_deliverys_page_keeps_what_is_being_read(stack, merchant, receiver, page):
    merchant.create_endpoint(receiver.url())
    receiver.answer(Answer(500, {"Retry-After": "3600"}, b"out of stock"), 200)
    delivery = wait_for_delivery(merchant, merchant.publish(), attempts=1)
    # The page follows only a retry that is nearly due. So it is made due, behind a stop.
    stop = stack.platform.post("/stops", reason="The page is not open yet", merchant=merchant.id)
    stack.query(END_THE_WAIT, [delivery["endpoint_id"]] * 2)
    enter(page, merchant)
    page.goto(f"{stack.url}/portal/deliveries/{delivery['id']}/")
    first = page.locator("#attempt-1")
    first.get_by_text("out of stock").select_text()

    age = first.locator("time")
    expect(age).not_to_have_text(age.inner_text())
    stack.platform.call("DELETE", f"/stops/{stop['id']}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Delivered")

    expect(page.locator("#attempt-2")).to_be_visible()
    expect(first.get_by_text("out of stock")).to_be_visible()
    assert "out of stock" in page.evaluate("getSelection().toString()")


def test_no_page_shows_or_changes_another_merchants_records(stack, merchant, receiver, page):
    other = stack.platform.create_merchant()
    own, others = furnish(stack, merchant, receiver), furnish(stack, other, receiver)
    before = other.all("/endpoints"), other.deliveries()
    # The same browser is signed in to the other merchant too, and more recently.
    enter(page, merchant)
    home = page.url
    enter(page, other)
    page.goto(home)
    press(page, "Add an endpoint")
    form = {"csrfmiddlewaretoken": page.locator("[name=csrfmiddlewaretoken]").first.input_value()}

    for route in routes.GUARDED:
        for path in route.trespasses(own, others):
            if route.method == "get":
                answer = page.goto(home + path.removeprefix("/portal/"))
            else:
                url = home + path.removeprefix("/portal/")
                answer = page.request.fetch(url, method=route.method, form=form)
            assert answer.status == 404, route
        if route.method == "get":
            page.goto(home + route.path(own).removeprefix("/portal/"))
            marks = [*others.values(), other.id, other.id.replace("-", "_")]
            assert merchant.id in (content := page.content()), route
            assert not [mark for mark in marks if mark in content], route

    assert before == (other.all("/endpoints"), other.deliveries())
    assert len(receiver.requests) == 2


def test_every_page_fits_the_screen_and_passes_axe(stack, merchant, receiver, page):
    ids = furnish(stack, merchant, receiver)
    receiver.answer(404)
    merchant.publish()
    wait_for_count(merchant, "DEAD", 1)
    page.set_viewport_size(accessibility.VIEWS["phone-dark"][0])
    enter(page, merchant)
    faults = []

    for route in routes.EVERY:
        if route.method == "get":
            page.goto(stack.url + route.path(ids))
            faults += accessibility.faults(page)
    page.goto(f"{stack.url}/portal/endpoints/new/")
    press(page, "Add the endpoint")
    page.get_by_text("Advanced").click()
    secret, id = (page.get_by_label(f"OAuth2 client {name}") for name in ("secret", "id"))
    assert secret.bounding_box()["width"] == id.bounding_box()["width"]

    faults += accessibility.faults(page)
    assert not faults, "\n".join(faults)
