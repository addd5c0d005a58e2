"""Signing in as a member of staff does, without a browser."""

import re
import time
from dataclasses import dataclass

import pyotp
from django.test import Client

from merchants.models import AuditEntry
from tests.admin.pages import Page, Staff

PASSWORD = "correct horse battery"
LOGIN, CODE = "/admin/login/", "/admin/login/code/"


@dataclass
class Enrolled:
    app: pyotp.TOTP
    recovery_codes: list[str]
    staff: Staff

    def wrong_code(self):
        right = {self.app.at(time.time() + 30 * steps) for steps in range(-2, 3)}
        return next(code for digit in "012345" if (code := digit * 6) not in right)


def give_password(name="sam", password=PASSWORD, client=None, url="/admin/"):
    return Staff(client or Client()).open(url).submit(username=name, password=password)


def staff_of(page):
    return Staff(page.response.client)


def is_signed_in(staff):
    staff = staff_of(staff) if isinstance(staff, Page) else staff
    return staff.open("/admin/").path == "/admin/"


def app_from(page):
    return pyotp.TOTP(re.search(r'id="key">([^<]+)', page.html)[1].replace(" ", ""))


def recovery_codes_in(page):
    return re.findall(r"(?:[0-9a-f]{4}-){6}[0-9a-f]{4}", page.text)


def enrol(clock, name="sam"):
    """The clock then moves on, since the code that confirmed the app is used up."""
    page = give_password(name)
    app = app_from(page)
    done = page.submit(code=app.now())
    clock.shift(60)
    return Enrolled(app, recovery_codes_in(done), staff_of(done))


def entries(action):
    found = AuditEntry.objects.filter(action=f"user.{action}").order_by("id")
    return [(entry.actor, entry.detail) for entry in found]
