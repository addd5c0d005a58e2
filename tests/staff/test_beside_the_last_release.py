"""During an upgrade, format 2's own `web` runs beside today's, on one database."""

import re

import requests

from testbed import Stack
from testbed.releases import FORMAT_2, check_out
from tests.staff.people import CODE, LOGIN, PASSWORD

HIRE = f"""
from django.contrib.auth.models import User
User.objects.create_superuser("sam", password="{PASSWORD}")
"""


def give_password(browser, stack):
    page = browser.get(stack.url + LOGIN, timeout=60)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    form = {"username": "sam", "password": PASSWORD, "csrfmiddlewaretoken": token}
    return browser.post(page.url, form, timeout=60)


def is_signed_in(browser, stack):
    return browser.get(f"{stack.url}/admin/", allow_redirects=False, timeout=60).status_code == 200


def test_neither_release_lends_the_other_a_way_past_the_code(open_embedded_stack, tmp_path):
    with (
        open_embedded_stack(WEBHOOKS_SECOND_FACTOR="required") as new,
        Stack(
            {"WEBHOOKS_DATA_DIR": new.environment["WEBHOOKS_DATA_DIR"]},
            check_out(FORMAT_2, tmp_path),
        ) as old,
        requests.Session() as browser,
    ):
        browser.trust_env = False
        starting = [(stack, stack.add("web", wait=False)) for stack in (old, new)]
        new.manage("shell", "--command", HIRE)
        for stack, web in starting:
            stack.wait_ready(web)

        assert CODE in give_password(browser, new).url
        browser.cookies.set("sessionid", browser.cookies["staff_session"])
        assert not is_signed_in(browser, old)

        browser.cookies.clear()
        give_password(browser, old)
        assert is_signed_in(browser, old)
        assert not is_signed_in(browser, new)
        browser.cookies.set("staff_session", browser.cookies["sessionid"])
        assert not is_signed_in(browser, new)
