"""The service under a platform's name, and its portal framed by that platform's dashboard.

The dashboard is on `localhost` and the service on `127.0.0.1`, which are two sites to a browser.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from payment_webhooks.cli import pwh
from playwright.sync_api import expect

from testbed import Redis, wait_until
from tests import accessibility
from tests.browser import PATIENCE_MS
from tests.portal.visitor import ENTER

NAME, AGENT, SOURCE = "Café Pay", "CafePay-Hooks/1.0", "https://pay.example/events"
OUR_NAMES = ("payment webhooks", "payment-webhooks", "payment_webhooks", "paymentplatform")
LOGO = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<circle cx="12" cy="12" r="11" fill="#ffd400"/><circle cx="12" cy="12" r="5"/></svg>"""
# A button says what it has done for only two seconds.
KEEP_NEXT_LABEL = """(button) => {
    const keep = () => (button.dataset.nextLabel ??= button.textContent);
    new MutationObserver(keep).observe(button, { childList: true });
}"""
# A tab that is waiting for a page takes no commands, so another tab tells it when to tap. It waits
# for the form's guard against double clicks to end.
TAP_WHEN_TOLD = """() => {
    const button = document.querySelector("button");
    const tap = () => (button.form.ariaBusy ? setTimeout(tap, 50) : button.click());
    new BroadcastChannel("taps").onmessage = tap;
}"""


class Dashboard(BaseHTTPRequestHandler):
    """It frames the URL in its own fragment."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(
            b'<h1>Dashboard</h1><iframe style="width: 100%; height: 85vh"></iframe>'
            b'<script>document.querySelector("iframe").src = location.hash.slice(1)</script>'
        )


@pytest.fixture(scope="module")
def dashboard():
    with ThreadingHTTPServer(("127.0.0.1", 0), Dashboard) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def stack(open_stack, dashboard, mail_server, tmp_path_factory):
    logo = tmp_path_factory.mktemp("brand") / "logo.svg"
    logo.write_text(LOGO)
    variables = {
        "WEBHOOKS_BRAND_NAME": NAME,
        "WEBHOOKS_BRAND_LOGO": str(logo),
        # Yellow can be read neither on white nor under it.
        "WEBHOOKS_BRAND_COLOR": "#ffd400",
        "WEBHOOKS_USER_AGENT": AGENT,
        "WEBHOOKS_EVENT_SOURCE": SOURCE,
        "WEBHOOKS_PORTAL_ORIGINS": dashboard,
        "WEBHOOKS_DASHBOARD_URL": f"{dashboard}/{{merchant_id}}",
        "EMAIL_URL": mail_server.url,
    }
    with Redis() as redis, open_stack(redis, **variables) as stack:
        stack.start(release=False)
        yield stack


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 1200, "height": 860}) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()


def link_for(merchant, **options):
    url = merchant.platform.post(f"/merchants/{merchant.id}/portal-links", **options)["url"]
    return url.replace("//localhost:", "//127.0.0.1:")


def block_third_party_cookies(tab):
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Network.enable")
    devtools.send("Network.setCookieControls", {"enableThirdPartyCookieRestriction": True})


def open_framed(tab, dashboard, link):
    block_third_party_cookies(tab)
    tab.goto(f"{dashboard}/#{link}")
    return tab.frame_locator("iframe")


def expire(stack, merchant):
    stack.query(
        "UPDATE portal_visit SET expires_at = now() WHERE merchant_id = %s RETURNING id",
        [merchant.id],
    )


def press(where, name):
    """In a frame, this returns while the old page is still there."""
    button = where.get_by_role("button", name=name, exact=True)
    button.or_(where.get_by_role("link", name=name, exact=True)).click()


def test_requests_and_emails_bear_the_platforms_name(merchant, receiver, mail_server, dashboard):
    merchant.create_endpoint(receiver.url())
    merchant.post("/verify")
    receiver.answer(404)
    merchant.publish()

    def emails():
        return [each for each in mail_server.messages() if merchant.id in each.get_content()]

    [email] = wait_until(emails, timeout=90)

    assert [each.headers["User-Agent"] for each in receiver.requests] == [AGENT] * 2
    assert [json.loads(each.body)["source"] for each in receiver.requests] == [SOURCE] * 2
    assert email["From"].addresses[0].display_name == NAME
    assert email.get_content().split()[-3:] == [f"{dashboard}/{merchant.id}", *NAME.split()]
    assert "curl" not in email.get_content()


def test_pages_and_documents_bear_it_and_can_be_read(stack, merchant, receiver, tab, dashboard):
    merchant.create_endpoint(receiver.url())
    tab.goto(link_for(merchant, return_url=dashboard))
    faults = accessibility.faults(tab)
    press(tab, "Open the portal")
    button = tab.get_by_role("link", name="Add an endpoint")
    expect(button).to_have_css("background-color", "rgb(255, 212, 0)")

    for path in ("/portal/", "/portal/endpoints/new/", "/catalogue", "/admin/login/"):
        tab.goto(stack.url + path)
        assert NAME in tab.title()
        assert (
            tab.locator("img")
            .first.evaluate("logo => logo.naturalWidth && logo.src")
            .endswith("/brand/logo")
        )
        faults += accessibility.faults(tab)
    tab.goto(f"{stack.url}/portal/notices/")
    expire(stack, merchant)
    press(tab, "Save")
    expect(tab.get_by_role("button", name="Send it again")).to_be_visible()
    faults += accessibility.faults(tab)
    assert not faults, "\n".join(faults)

    snippets = [f"/portal/signatures/?language={each}" for each in ("python", "node", "go", "java")]
    for path in ("/openapi.json", "/asyncapi.json", "/docs", "/catalogue", *snippets):
        text = tab.request.get(stack.url + path).text()
        assert NAME in text, path
        names = (*OUR_NAMES, "paymentwebhooks", '"/payments"')
        assert [name for name in names if name in text.lower()] == [], path


def test_the_portal_works_in_a_frame_with_third_party_cookies_blocked(
    stack, merchant, receiver, tab, dashboard
):
    frame = open_framed(tab, dashboard, link_for(merchant, return_url=f"{dashboard}/back"))

    press(frame, "Add an endpoint")
    frame.get_by_label("Endpoint URL").fill(receiver.url())
    plain = "document.cookie = 'plain=1; Secure; SameSite=None'; document.cookie"
    assert "plain" not in tab.frames[1].evaluate(plain)
    press(frame, "Add the endpoint")
    frame.get_by_role("button", name="Copy", exact=True).evaluate(KEEP_NEXT_LABEL)
    press(frame, "Copy")
    expect(frame.locator("[data-next-label]")).to_have_attribute("data-next-label", "Selected")
    with tab.expect_popup() as popup:
        press(frame, "Verify each request's signature")
    expect(popup.value.get_by_role("heading", name="Verify signatures")).to_be_visible()
    assert len(merchant.all("/endpoints")) == 1

    # The dashboard is reloaded with the link that has been used.
    tab.reload()
    press(frame, "Notices")
    frame.get_by_role("textbox").fill("dev@shop.example")
    frame.locator("[name=csrfmiddlewaretoken]").evaluate("field => field.value = 'x'.repeat(64)")
    press(frame, "Save")
    expect(frame.get_by_role("heading", name="This form is out of date")).to_be_visible()
    assert merchant.get("/notice-addresses")["addresses"] == []
    press(frame, "Send it again")
    expect(frame.get_by_role("status")).to_have_text("Saved.")
    press(frame, "Endpoints")
    expect(frame.get_by_role("heading", name="Endpoints")).to_be_visible()
    expect(frame.get_by_role("status")).to_have_count(0)

    # The page around the frame shares its cookies' partition, but can send none of its forms.
    home = tab.frames[1].url
    for path in ("leave/", "notices/"):
        with tab.expect_response(home + path) as forged:
            tab.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})",
                home + path,
            )
        assert forged.value.status == 403
    press(frame, "Sign out")
    expect(frame.get_by_role("heading", name="You are signed out")).to_be_visible()
    press(frame, f"Back to {NAME}")
    expect(tab).to_have_url(f"{dashboard}/back")
    assert not [each for each in tab.context.cookies() if each["name"].startswith("portal")]


def test_only_listed_origins_frame_it_and_none_frames_admin(stack, merchant, tab, dashboard):
    link, unlisted = link_for(merchant), dashboard.replace("localhost", "127.0.0.1")
    for around, inside in ((unlisted, link), (dashboard, f"{stack.url}/admin/login/")):
        with tab.expect_event("requestfailed") as failed:
            tab.goto(f"{around}/#{inside}")
        assert failed.value.failure == "net::ERR_BLOCKED_BY_RESPONSE"

    frame = open_framed(tab, f"{dashboard}/again", link)
    expect(frame.get_by_role("heading", name="Endpoints")).to_be_visible()


def test_a_frame_that_can_keep_no_cookie_offers_a_new_tab(merchant, tab, dashboard):
    def without_cookies(route):
        answer = route.fetch(headers=route.request.headers | {"Sec-Fetch-Dest": "iframe"})
        tab.context.clear_cookies()
        headers = {name: value for name, value in answer.headers.items() if name != "set-cookie"}
        route.fulfill(status=answer.status, headers=headers, body=answer.body())

    tab.route(f"**{ENTER}", without_cookies, times=1)
    frame = open_framed(tab, dashboard, link_for(merchant))

    with tab.expect_popup() as popup:
        press(frame, "Open in a new tab")
    expect(popup.value.get_by_role("banner")).to_contain_text(merchant.id)


def test_a_session_that_expires_in_a_frame_loses_no_work(stack, merchant, receiver, tab, dashboard):
    frame = open_framed(tab, dashboard, link_for(merchant))
    press(frame, "Add an endpoint")
    frame.get_by_label("Endpoint URL").fill(receiver.url())
    expire(stack, merchant)
    press(frame, "Add the endpoint")
    expect(frame.get_by_role("alert")).to_contain_text("has ended, so nothing was changed")

    with tab.expect_popup() as popup:
        press(frame, f"Open {NAME} in a new tab")
    expect(popup.value).to_have_url(f"{dashboard}/{merchant.id}")
    again = open_framed(popup.value, dashboard, link_for(merchant))
    expect(again.get_by_role("heading", name="Endpoints")).to_be_visible()
    press(frame, "Send it again")

    expect(frame.get_by_role("heading", name="The endpoint is added")).to_be_visible()


def test_two_taps_on_a_slow_line_and_two_merchants_in_two_tabs(stack, merchant, receiver, tab):
    other, second = stack.platform.create_merchant(), tab.context.new_page()
    tab.goto(link_for(merchant))
    second.goto(link_for(other))
    devtools = tab.context.new_cdp_session(tab)
    taps = []
    devtools.on("Fetch.requestPaused", lambda paused: taps.append(paused))  # noqa: PLW0108
    devtools.send("Fetch.enable", {"patterns": [{"urlPattern": f"*{ENTER}"}]})
    tab.evaluate(TAP_WHEN_TOLD)

    def tap():
        second.evaluate("new BroadcastChannel('taps').postMessage('now')")
        wait_until(lambda: second.title() and taps)
        return taps.pop()

    # The service answers the first tap, and the answer never arrives.
    lost = tap()["request"]
    tab.request.post(stack.url + ENTER, data=lost["postData"], headers=lost["headers"])
    tab.context.clear_cookies()
    devtools.send("Fetch.continueRequest", {"requestId": tap()["requestId"]})
    expect(tab.get_by_role("banner")).to_contain_text(merchant.id)
    press(second, "Open the portal")
    expect(second.get_by_role("banner")).to_contain_text(other.id)

    press(tab, "Add an endpoint")
    tab.get_by_label("Endpoint URL").fill(receiver.url())
    press(tab, "Add the endpoint")
    expect(tab.get_by_role("heading", name="The endpoint is added")).to_be_visible()
    assert (len(merchant.all("/endpoints")), other.all("/endpoints")) == (1, [])


def test_pwh_makes_a_link_with_a_return_url(stack, merchant, dashboard):
    def run(url):
        variables = {"PAYMENT_WEBHOOKS_URL": stack.url, "PAYMENT_WEBHOOKS_KEY": stack.platform.key}
        return CliRunner().invoke(
            pwh, ["portal-link", merchant.id, "--return-url", url], env=variables
        )

    assert urlsplit(run(dashboard).output).path == ENTER
    assert f"which lists {dashboard}" in run("https://other.example").output
