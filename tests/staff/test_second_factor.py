"""The code after the password: enrolling, checking, throttling, recovering and resetting."""

import io
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from html import unescape

import pyotp
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone
from django.utils.regex_helper import normalize

from merchants.models import AuditEntry
from tests import dump
from tests.admin.pages import Staff, last_change
from tests.staff.people import (
    CODE,
    LOGIN,
    PASSWORD,
    app_from,
    enrol,
    entries,
    give_password,
    is_signed_in,
    recovery_codes_in,
    staff_of,
)
from webhooks.contract.refusals import Busy, Refusal
from webhooks.staff import second_factor
from webhooks.staff.models import Authenticator

pytestmark = pytest.mark.usefixtures("required", "sam")


@pytest.fixture
def enrolled(required, sam, clock):
    return enrol(clock)


def every_route(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + each.pattern.regex.pattern.removeprefix("^")
        if isinstance(each, URLResolver):
            yield from every_route(each.url_patterns, pattern)
        else:
            template, names = normalize(pattern)[0]
            examples = ("1", "00000000-0000-4000-8000-000000000001", "auth")
            paths = (template % dict.fromkeys(names, example) for example in examples)
            fitting = (path for path in paths if re.match(pattern, path))
            yield "/" + next(fitting, template % dict.fromkeys(names, "1"))


@pytest.mark.parametrize("has_enrolled", [True, False])
def test_nothing_opens_between_the_password_and_the_code(sam, clock, has_enrolled):
    sam.is_superuser = True
    sam.save()
    if has_enrolled:
        enrol(clock)
    page = give_password()
    assert page.path == CODE
    halfway, stranger = page.response.client, Client()
    last_entry = AuditEntry.objects.latest("id")
    paths = [path for path in every_route() if not path.startswith(LOGIN)]
    for expected in ("/export/", "/do/", "/metrics", "/portal/", "/v1/", "/second-factor/"):
        assert any(expected in path for path in paths), expected

    for path in paths:
        for method in ("GET", "POST"):
            answer = halfway.generic(method, path)
            if path.startswith("/admin/"):
                assert answer.status_code == 302, (method, path)
                assert answer.url.startswith(LOGIN) or path == "/admin/logout/", (method, path)
            else:
                assert answer.status_code == stranger.generic(method, path).status_code, path

    assert Staff(halfway).open(CODE).path == CODE
    assert not AuditEntry.objects.filter(id__gt=last_entry.id, actor="sam").exists()


def test_the_first_login_enrols_and_goes_on_to_the_page_that_was_wanted():
    page = give_password(url="/admin/search/?q=1234")
    app = app_from(page)
    link = pyotp.parse_uri(unescape(re.search(r'href="(otpauth:[^"]+)', page.html)[1]))
    assert (link.secret, link.name, link.issuer) == (app.secret, "sam", "localhost")
    assert "no-store" in page.response["Cache-Control"]

    page = page.submit(code="12345")
    assert "That code is wrong" in page
    assert app_from(page).secret == app.secret
    done = page.submit(code=app.now())

    assert len(set(recovery_codes_in(done))) == 10
    assert "/admin/search/?q=1234" in done.links()
    assert "no-store" in done.response["Cache-Control"]
    assert is_signed_in(done)
    assert list(AuditEntry.objects.order_by("id").values_list("action", flat=True))[-3:] == [
        "user.password_accepted",
        "user.second_factor_enrolled",
        "user.signed_in",
    ]


def test_an_enrolment_that_someone_else_began_is_worth_nothing_afterwards(sam, clock):
    theirs = give_password()
    stale = Authenticator.objects.get()

    enrolled = enrol(clock)

    assert app_from(theirs).secret != enrolled.app.secret
    assert not is_signed_in(theirs.submit(code=app_from(theirs).now()))
    for proposed in (stale, second_factor.propose(sam)):
        code = pyotp.TOTP(second_factor.secret_of(proposed)).now()
        with pytest.raises(Refusal, match="set up elsewhere"):
            second_factor.confirm(proposed, code, may_replace=False)


def test_a_code_works_once(enrolled):
    code = enrolled.app.now()

    assert give_password().submit(code=code).path == "/admin/"
    assert "has been used already" in give_password().submit(code=code)


def test_the_code_that_confirmed_the_app_is_used_up():
    page = give_password()
    code = app_from(page).now()
    page.submit(code=code)

    assert "has been used already" in give_password().submit(code=code)


@pytest.mark.parametrize(("steps", "works"), [(-2, False), (-1, True), (1, True), (2, False)])
def test_a_phones_clock_may_be_one_step_out(enrolled, clock, steps, works):
    clock.shift(120 - time.time() % 30 + 5)

    assert (
        is_signed_in(give_password().submit(code=enrolled.app.at(time.time() + 30 * steps)))
        == works
    )


def test_codes_are_read_as_people_type_them(enrolled, clock):
    wide = str.maketrans("0123456789", "０１２３４５６７８９")
    for retype in (lambda c: f" {c[:3]} {c[3:]}\u200b", lambda c: c.translate(wide)):
        clock.shift(30)
        assert is_signed_in(give_password().submit(code=retype(enrolled.app.now())))
    first, second, *_ = enrolled.recovery_codes
    for typed in (first.upper().replace("-", " "), second.replace("-", "")):
        assert is_signed_in(give_password().submit(code=typed))


@pytest.mark.parametrize("typed", ["", "12345", "é" * 6, "1\0" * 6, "9" * 5000, "<b>no</b>"])
def test_what_is_no_code_is_an_error_and_not_a_guess(enrolled, typed):
    page = give_password().submit(code=typed)

    assert (page.status, page.path) == (200, CODE)
    assert "errorlist" in page.html
    assert Authenticator.objects.get().failures == 0


def test_a_recovery_code_works_once(enrolled):
    code = enrolled.recovery_codes[3]

    assert "You have 9 recovery codes left" in give_password().submit(code=code)
    again = give_password().submit(code=code)

    assert "has been used already" in again
    assert code not in again.html
    assert entries("signed_in")[-1] == ("sam", {"method": "password and recovery code"})


def test_another_users_codes_do_not_work(enrolled, django_user_model, clock):
    django_user_model.objects.create_user("kim", password=PASSWORD, is_staff=True)
    enrol(clock, "kim")

    for code in (enrolled.app.now(), enrolled.recovery_codes[0]):
        assert not is_signed_in(give_password("kim").submit(code=code))


def test_wrong_codes_are_throttled_across_logins(enrolled, clock):
    statuses = [give_password().submit(code=enrolled.wrong_code()).status for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 429]

    page = give_password()
    for right in (enrolled.app.now(), enrolled.recovery_codes[0]):
        assert "next 1 min" in page.submit(code=right)
    clock.shift(61)
    assert "next 2 min" in page.submit(code=enrolled.wrong_code())
    clock.shift(121)

    assert is_signed_in(page.submit(code=enrolled.recovery_codes[0]))
    assert give_password().submit(code=enrolled.wrong_code()).status == 200
    locked = ["locked_until" in detail for _, detail in entries("sign_in_failed")]
    assert locked == [False] * 4 + [True, False, True, False]


def test_codes_that_are_sent_during_a_wait_make_one_entry_a_minute(enrolled):
    Authenticator.objects.update(locked_until=timezone.now() + timedelta(hours=1))
    page = give_password()

    assert [page.submit(code=enrolled.wrong_code()).status for _ in range(3)] == [429] * 3

    detail = {"method": second_factor.APP_CODE, "reason": "turned away by a limit"}
    assert entries("sign_in_failed") == [("sam", detail)]


def test_the_wait_is_an_hour_at_most(enrolled):
    Authenticator.objects.update(failures=5000)

    assert "next 60 min" in give_password().submit(code=enrolled.wrong_code())


@pytest.mark.django_db(transaction=True)
def test_codes_that_come_at_once_are_all_counted_and_used_once(enrolled, sam):
    def check(code):
        try:
            return second_factor.check(sam, code)
        except Refusal as refusal:
            return type(refusal)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(check, [enrolled.app.now()] * 4)).count(second_factor.APP_CODE) == 1
        assert list(threads.map(check, [enrolled.wrong_code()] * 8)).count(Busy) == 7
    assert Authenticator.objects.get().failures == 5


@pytest.mark.parametrize("what", ["time passes", "new password", "deactivated"])
def test_a_right_password_does_not_wait_for_ever(enrolled, sam, clock, what):
    page = give_password()
    if what == "time passes":
        clock.shift(15 * 60 + 1)
    elif what == "new password":
        sam.set_password("another one entirely")
    else:
        sam.is_active = False
    sam.save()

    page = page.submit(code=enrolled.app.now())

    assert "Give your password again" in page
    assert not is_signed_in(page)


def test_a_dump_holds_neither_the_secret_nor_a_recovery_code(enrolled):
    code = enrolled.recovery_codes[0]
    give_password().submit(code=code[:-1] + "x")

    for secret in (enrolled.app.secret, code[:-1], code.replace("-", "")[:-1], PASSWORD):
        assert dump.holding(secret) == set()


def test_reencrypt_moves_the_secret_to_a_new_key(enrolled, settings, configure):
    key = os.urandom(32)
    configure(WEBHOOKS_ENCRYPTION_KEYS=[key, *settings.WEBHOOKS_ENCRYPTION_KEYS])
    call_command("reencrypt", verbosity=0, stdout=io.StringIO())
    configure(WEBHOOKS_ENCRYPTION_KEYS=[key])

    assert is_signed_in(give_password().submit(code=enrolled.app.now()))


def test_recovery_codes_work_while_vault_is_away(vault, configure, clock, django_user_model):
    django_user_model.objects.create_user("kim", password=PASSWORD, is_staff=True)
    enrolled = enrol(clock)
    vault.seal()
    configure()

    page = give_password().submit(code=enrolled.app.now())

    assert (page.status, "Use a recovery code" in page) == (503, True)
    assert Authenticator.objects.get().failures == 0
    assert is_signed_in(page.submit(code=enrolled.recovery_codes[0]))
    newcomer = give_password("kim")
    assert (newcomer.status, is_signed_in(newcomer)) == (503, False)


def test_the_command_resets_a_lost_one(enrolled):
    call_command("reset_second_factor", " sam ", stdout=io.StringIO())

    assert last_change() == ("the command line", "user.second_factor_reset", "sam")
    assert not is_signed_in(enrolled.staff)
    page = give_password()
    assert app_from(page).secret != enrolled.app.secret
    assert not is_signed_in(page.submit(code=enrolled.recovery_codes[0]))


@pytest.mark.parametrize(("name", "error"), [("Sam", "No user"), ("sam", "nothing to reset")])
def test_the_command_says_when_it_has_done_nothing(name, error):
    with pytest.raises(CommandError, match=error):
        call_command("reset_second_factor", name)


def test_moving_to_a_new_phone_takes_the_password(enrolled, clock):
    elsewhere = give_password().submit(code=enrolled.app.now())
    page = enrolled.staff.open("/admin/second-factor/app/")
    app = app_from(page)

    assert "not your password" in page.submit(code=app.now(), password="a guess")
    codes = recovery_codes_in(page.submit(code=app.now(), password=PASSWORD))

    assert (is_signed_in(enrolled.staff), is_signed_in(elsewhere)) == (True, False)
    clock.shift(60)
    tried = (enrolled.app.now(), enrolled.recovery_codes[0], app.now(), codes[0])
    worked = [is_signed_in(give_password().submit(code=code)) for code in tried]
    assert worked == [False, False, True, True]


def test_new_recovery_codes_replace_the_old(enrolled):
    page = enrolled.staff.open("/admin/second-factor/recovery-codes/")

    assert not recovery_codes_in(page.submit(password="a guess"))
    codes = recovery_codes_in(page.submit(password=PASSWORD))

    assert not is_signed_in(give_password().submit(code=enrolled.recovery_codes[0]))
    assert is_signed_in(give_password().submit(code=codes[0]))
    assert "9 recovery codes left" in enrolled.staff.open("/admin/second-factor/")


def test_guessing_the_password_from_an_open_session_is_locked_out(enrolled):
    page = enrolled.staff.open("/admin/second-factor/recovery-codes/")

    assert [page.submit(password="a guess").status for _ in range(5)][-1] == 429
    assert not recovery_codes_in(page.submit(password=PASSWORD))


def test_where_it_is_optional_only_those_who_enrol_are_asked(settings):
    settings.WEBHOOKS_SECOND_FACTOR = "optional"
    staff = staff_of(give_password())
    page = staff.open("/admin/second-factor/app/")

    page.submit(code=app_from(page).now(), password=PASSWORD)

    assert is_signed_in(staff)
    assert give_password().path == CODE
