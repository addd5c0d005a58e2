"""Using admin in a real browser.

A click returns as soon as the next page has begun to arrive. That page's styles and scripts then
move things and take the focus, so each step here also waits until it has loaded.
"""

from django.conf import settings
from playwright.sync_api import expect


def open_as(page, staff, live_server, path):
    origin = live_server.url.replace("localhost", "127.0.0.1")
    session = staff.client.cookies[settings.SESSION_COOKIE_NAME]
    page.context.add_cookies([{"name": session.key, "value": session.value, "url": origin}])
    page.goto(origin + path)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    # Unlike `page.keyboard`, this waits until the old page has gone.
    page.get_by_role("searchbox").press("Enter")
    page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name).click()
    page.wait_for_load_state()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def sees(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)
