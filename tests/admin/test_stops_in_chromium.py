"""Stopping and lifting in a real browser, on a desktop and on a phone."""

from playwright.sync_api import expect

from testbed import wait_until
from tests import accessibility
from tests.admin.browsing import follow, press, sees
from tests.admin.test_in_chromium import HIRE, log_in

REASON = "Checkout 4.2 publishes captures for payments that were only authorised"


def test_an_operator_stops_a_type_and_lifts_it(page, open_embedded_stack, ca, receiver):
    trust = {"WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8", "WEBHOOKS_CA_BUNDLE": str(ca.bundle)}
    with open_embedded_stack(**trust) as stack:
        stack.start("web", "dispatcher", release=False)
        stack.manage("shell", "--command", HIRE)
        shop = stack.platform.create_merchant()
        shop.create_endpoint(receiver.url())
        log_in(page, stack, "operations")
        follow(page, "Stops")
        follow(page, "New stop…")
        page.get_by_label("Type").select_option("payment.captured")
        page.get_by_label("Reason").fill(REASON)
        faults = accessibility.faults(page)
        press(page, "Stop deliveries")
        sees(page, "Stopped payment.captured for all merchants.")
        stop_page = page.url

        shop.publish_many(12)
        wait_until(lambda: stack.platform.all("/stops")[0]["waiting"] == 12, interval=0.1)
        for url in (f"{stack.url}/admin/", f"{stack.url}/admin/webhooks/stop/", stop_page):
            page.goto(url)
            expect(page.get_by_label("Stops in force")).to_contain_text("12 deliveries waiting")
            faults += accessibility.faults(page)
        assert not receiver.requests
        follow(page, "Lift…")
        press(page, "Lift")

        receiver.wait_for(12)
        expect(page.get_by_label("Stops in force")).to_have_count(0)
        assert not faults, "\n".join(faults)
