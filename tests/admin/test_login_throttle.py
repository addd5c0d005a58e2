"""A flood of wrong passwords costs few hashes, and staff can log in during it."""

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.auth.models import User
from django.test import Client

from tests.admin.pages import Staff
from tests.staff.people import entries

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def hashed(db, _quick_passwords, monkeypatch):
    """Every password that is hashed after the two members of staff are made."""
    for name in ("sam", "kim"):
        User.objects.create_user(name, password=PASSWORD, is_staff=True)
    passwords, encode = [], MD5PasswordHasher.encode

    def counted(self, password, salt):
        passwords.append(password)
        return encode(self, password, salt)

    monkeypatch.setattr(MD5PasswordHasher, "encode", counted)
    return passwords


def log_in(name, password=PASSWORD, browser=None):
    return Staff(browser or Client()).post("/admin/login/", username=name, password=password)


def flood():
    return [log_in(f"guess{number}", "wrong") for number in range(30)]


def known_browser(name):
    browser = Client()
    assert log_in(name, browser=browser).path == "/admin/"
    browser.post("/admin/logout/")
    return browser


def test_varying_the_name_is_throttled_before_hashing_or_storing(hashed):
    pages = flood()

    assert [page.status for page in pages] == [200] * 10 + [429] * 20
    assert len(hashed) == AccessAttempt.objects.count() == 10
    assert 0 < int(pages[-1].response["Retry-After"]) <= 60


@pytest.mark.parametrize("typed", ["sam", " sam ", "\N{FULLWIDTH LATIN SMALL LETTER S}am"])
def test_staff_log_in_from_a_new_browser_during_a_flood(typed):
    flood()

    assert log_in(typed).path == "/admin/"


@pytest.mark.parametrize("name", ["sam", "nobody", "a\0b", "", "x" * 5000])
def test_during_a_flood_every_failure_gets_the_same_page(name):
    refused = flood()[-1]

    page = log_in(name, "wrong")

    assert (page.status, page.text) == (429, refused.text)


def test_a_staff_name_is_throttled_before_the_lock_has_counted_its_failures(hashed):
    flood()

    for _ in range(20):
        log_in("sam", "guess")
        AccessAttempt.objects.all().delete()

    assert hashed.count("guess") == 5


def test_guesses_at_a_name_do_not_lock_out_its_owners_browser():
    sams, kims = known_browser("sam"), known_browser("kim")
    for _ in range(20):
        log_in("sam", "wrong")

    assert log_in("sam").status == log_in("sam", browser=kims).status == 429
    assert log_in("sam", browser=sams).path == "/admin/"
    assert AccessAttempt.objects.get().username == "sam"


def test_a_known_browser_has_its_own_lock_which_operations_can_lift(operations):
    browser = known_browser("sam")
    for _ in range(5):
        log_in("sam", "wrong", browser)
    assert log_in("sam", browser=browser).status == 429

    operations.press(AccessAttempt.objects.get(), "unlock")

    assert log_in("sam", browser=browser).path == "/admin/"


def test_logins_that_are_turned_away_make_one_entry_a_minute_for_each_user():
    flood()
    for name in ["sam"] * 9 + ["kim"] * 9:
        log_in(name, "guess")

    failures = entries("sign_in_failed")
    turned_away = [who for who, detail in failures if detail["reason"] == "turned away by a limit"]
    assert turned_away == ["an unknown person", "sam", "kim"]


@pytest.mark.parametrize("headers", [{}, {"X-Requested-With": "XMLHttpRequest"}])
def test_the_lock_does_not_tell_which_names_exist(headers):
    def locked(name):
        *_, last = (log_in(name, "wrong", Client(headers=headers)) for _ in range(5))
        return last.status, last.text

    assert locked("sam") == locked("nobody")
