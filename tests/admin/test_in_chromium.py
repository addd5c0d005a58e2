"""The support story for each group: a real browser, and the Procfile's processes.

They run on SQLite or, with --postgresql, on PostgreSQL and Redis. The mail server is down.
"""

import csv
import json
import re
import uuid
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from testbed import Answer, Mailbox, Redis, Stack, payment, production_environment, wait_until
from tests import accessibility
from tests.admin.browsing import follow, press, search, sees
from tests.admin.pages import PRIVATE_DATA, PRIVATE_RESPONSE
from tests.migrated import WITH_A_KEY

PASSWORD = "correct horse battery"
HIRE = f"""
from django.contrib.auth.models import Group, User
for group in Group.objects.all():
    User.objects.create_user(group.name, password="{PASSWORD}", is_staff=True).groups.add(group)
User.objects.create_superuser("root", password="{PASSWORD}")
"""
WRITE_TO = """
from webhooks.models import Notice
Notice.objects.create(key="failing", merchant_id={!r}, subject="Your endpoint is failing", body="…")
"""
# The kinds of record that publishing does not make.
FURNISH = """
import uuid
from django.utils import timezone
from merchants.audit import COMMAND_LINE as actor
from webhooks.history.selections import Selection
from webhooks.inbound import keyring, providers
from webhooks.inbound.models import Provider, Receipt, Rule
from webhooks.keys import token_rotation
from webhooks.publishing import task_intake
from webhooks.support import jobs

provider = providers.save(Provider(name=f"cards-{{uuid.uuid4().hex}}", scheme="stripe"), actor)
keyring.add(provider, f"whsec_{{uuid.uuid4().hex}}", actor)
providers.save_rule(Rule(provider=provider, **providers.STRIPE_RULE), actor)
Receipt.objects.create(
    provider=provider, event_id="evt_3MtwBwLkdIwHu7ix28a3tqPa", event_type="charge.succeeded",
    signed_at=timezone.now(), signature="current", freshness="fresh", outcome="unfit", body=b"{{}}",
    detail="merchant: is required.",
)
task_intake.accept_one(str(uuid.uuid4()), (), {{"merchant": "nobody", "type": "payment.failed"}})
token_rotation.ensure_key()
jobs.start(actor, "rejected_publishes", Selection(merchant={!r}))
"""
ENQUEUE = """
from celery import current_app
current_app.send_task("webhooks.publish", kwargs={!r})
"""


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.acceptance)]
)
def stack(request, open_embedded_stack, ca):
    environment = {
        "WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8",
        "WEBHOOKS_CA_BUNDLE": str(ca.bundle),
        "WEBHOOKS_RETRY_DELAYS": "3600",
    }
    with ExitStack() as servers:
        mailbox = servers.enter_context(Mailbox())
        mailbox.stop()
        environment["EMAIL_URL"] = mailbox.url
        if request.param == "postgresql":
            database = request.getfixturevalue("postgres").create_database(WITH_A_KEY)
            redis = servers.enter_context(Redis())
            environment |= production_environment(database, redis.url(), ca)
            stack = servers.enter_context(Stack(environment))
            stack.use_platform_key(request.getfixturevalue("platform_key"))
        else:
            stack = servers.enter_context(open_embedded_stack(**environment))
        stack.start(release=False)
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


def test_a_viewer_can_say_what_happened_but_sees_no_payload_and_no_button(page, stack, lose_order):
    number = lose_order()
    log_in(page, stack, "viewer")
    expect(page.get_by_role("img", name="Deliveries and failures")).to_be_visible()

    search(page, f"we never got the webhook for order #{number}.")
    follow(page, f"payment.captured · {number}")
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

    search(page, first)
    sees(page, "The audit log records who looks")
    assert PRIVATE_DATA not in page.content()
    press(page, "Show")
    sees(page, PRIVATE_DATA)
    follow(page, "Open delivery")
    page.get_by_role("region", name="Timeline").get_by_role("button", name="Show").click()
    expect(page.get_by_text(PRIVATE_RESPONSE)).to_be_visible()
    receiver.answer(200)
    page.get_by_role("link", name=receiver.url()).first.click()
    press(page, "Ping and verify")
    sees(page, "We gave up on 3 events")

    search(page, waiting)
    follow(page, "Open delivery")
    press(page, "Retry now")
    sees(page, "It goes out now")

    search(page, shop.id)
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
        page.get_by_role("row", name=re.compile("Replay dead letters: started.*support"))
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

    page.get_by_role("link", name=receiver.url()).first.click()
    follow(page, "Enable…")
    press(page, "Enable")

    [request] = receiver.wait_for(1)
    assert json.loads(request.body)["data"] == event["data"]


def test_operations_withdraws_a_merchants_events_and_downloads_who_has_them(
    page, stack, shop, lose_order
):
    delivered, _ = lose_order(200), lose_order(503)
    log_in(page, stack, "operations")
    page.goto(f"{stack.url}/admin/webhooks/event/?merchant={shop.id}&since=2020-01-01")
    follow(page, "Withdraw all that match")
    page.get_by_label("Reason").fill("Release 412 published authorisations as captures")
    press(page, "Preview")
    sees(page, "2 events of 1 merchant. Of those, 1 has reached an endpoint")
    faults = accessibility.faults(page)

    press(page, "Withdraw 2 events")
    sees(page, "2 events withdrawn")
    with page.expect_download() as download:
        follow(page, "Download who has them (CSV)")

    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["order_id"] == f"'{delivered}"
    faults += accessibility.faults(page)
    for link in ("List them", f"payment.captured · {delivered}"):
        follow(page, link)
        faults += accessibility.faults(page)
    page.goto(f"{stack.url}/admin/webhooks/withdrawal/")
    faults += accessibility.faults(page)
    assert not faults, "\n".join(faults)


def test_a_double_click_redelivers_once_and_an_error_takes_the_focus(page, stack, shop, lose_order):
    number = lose_order()
    log_in(page, stack, "support")
    search(page, f"{shop.id} no.{number}")
    follow(page, f"payment.captured · {number}")
    follow(page, "Redeliver…")

    # As a browser with no scripts would: the second request is sent while the first is running.
    page.locator("form.question").evaluate("""async (form) => {
        const send = () => fetch(form.action, { method: "POST", body: new FormData(form) });
        await Promise.all([send(), send(), send()]);
    }""")

    assert len(shop.deliveries()) == 2
    search(page, shop.endpoint["id"])
    follow(page, "Disable…")
    press(page, "Disable")
    expect(page.get_by_label("Reason")).to_be_focused()


@pytest.mark.parametrize(
    "stack", [pytest.param("postgresql", marks=pytest.mark.acceptance)], indirect=True
)
def test_an_email_that_cannot_be_sent_is_shown_as_waiting(page, stack, shop, receiver):
    stack.manage("shell", "--command", WRITE_TO.format(shop.id))
    log_in(page, stack, "support")
    follow(page, "Emails")
    follow(page, "Your endpoint is failing")

    wait_until(
        lambda: page.reload() and "refused" in page.content().lower(), timeout=90, interval=1
    )
    sees(page, "Waiting")


def test_shown_pages_and_the_audit_log_beside_long_details_are_readable(
    page, stack, shop, lose_order
):
    number = lose_order()
    shop.create_endpoint(f"{shop.endpoint['url']}/{'long' * 100}", description="word " * 50)
    log_in(page, stack, "support")
    search(page, number)
    follow(page, "Open delivery")
    faults = accessibility.faults(page)
    page.get_by_role("button", name="Show").last.click()
    expect(page.get_by_text(PRIVATE_DATA)).to_be_in_viewport()
    faults += accessibility.faults(page)

    page.goto(f"{stack.url}/admin/merchants/auditentry/?merchant={shop.id}")
    row = page.get_by_role("row", name=re.compile("Payload read.*support"))
    for width in (1360, 1150, 800):
        page.set_viewport_size({"width": width, "height": 860})
        assert min(cell.bounding_box()["width"] for cell in row.get_by_role("cell").all()) > 110
        assert row.bounding_box()["height"] < 120
    assert faults + accessibility.faults(page) == []


def test_a_long_url_fits_a_phone(page, stack, shop):
    endpoint = shop.create_endpoint(f"{shop.endpoint['url']}/{'long' * 100}?shop=eu")
    log_in(page, stack, "operations")
    faults = []

    for path in ("change", "do/disable", "do/recover"):
        page.goto(f"{stack.url}/admin/webhooks/endpoint/{endpoint['id']}/{path}/")
        faults += accessibility.faults(page)

    assert not faults, "\n".join(faults)


def test_the_api_reference_follows_the_colour_scheme(page, stack):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{stack.url}/docs")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")

    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).not_to_have_css("color-scheme", "dark")


@pytest.mark.parametrize(
    "stack", [pytest.param("postgresql", marks=pytest.mark.acceptance)], indirect=True
)
@pytest.mark.timeout(900)  # It loads over 60 pages, while the other suites share the cores.
def test_every_page_fits_the_screen_and_passes_axe(page, stack, shop, lose_order):
    *_, number = map(lose_order, (200, 404, 503))
    stack.manage("shell", "--command", FURNISH.format(shop.id))
    page.goto(f"{stack.url}/admin/login/")
    faults = accessibility.faults(page)
    log_in(page, stack, "root")
    seen, waiting = (
        set(),
        [f"{stack.url}/admin/{path}" for path in ("", f"search/?q={shop.id}+{number}", "none/")],
    )

    while waiting:
        url = waiting.pop(0)
        # One page of each kind, whatever its record.
        kind = re.sub(r"[^/]*\d[^/]*|(?<=/)[^/]+(?=/(change|do)/)", "id", urlsplit(url).path)
        if kind not in seen and "/export/" not in kind:
            seen.add(kind)
            page.goto(url)
            faults += accessibility.faults(page)
            links = page.locator("a[href^='/admin/']")
            waiting += links.evaluate_all("links => links.map((link) => link.href)")

    assert not faults, "\n".join(faults)
    assert len(seen) > 60
