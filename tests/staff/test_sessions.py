"""When a session ends, what is audited, and who cannot be locked out."""

import pytest
from django.conf import settings as django_settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore as DjangosOwnStore
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client

from merchants.models import AuditEntry
from tests import dump
from tests.admin.pages import Staff
from tests.staff.people import (
    CODE,
    LOGIN,
    PASSWORD,
    enrol,
    entries,
    give_password,
    is_signed_in,
    staff_of,
)
from webhooks.operations import housekeeping
from webhooks.staff import backends
from webhooks.staff.models import StaffSession

pytestmark = pytest.mark.usefixtures("sam")


def test_a_session_ends_after_12_hours_however_it_is_used(clock):
    staff = staff_of(give_password())
    clock.shift(12 * 3600 - 60)
    # This writes to the session, and gives it a new key.
    new = dict.fromkeys(["new_password1", "new_password2"], "a staple and a stable")
    assert "was changed" in staff.post("/admin/password_change/", old_password=PASSWORD, **new)
    assert is_signed_in(staff)

    clock.shift(61)

    assert not is_signed_in(staff)
    housekeeping.tidy()
    assert not StaffSession.objects.exists()


@pytest.mark.parametrize("box", ["is_active", "is_staff"])
def test_deactivating_ends_sessions_at_once_and_for_good(sam, root, box):
    watched, idle = give_password(), give_password()

    root.open(sam).submit(**{box: None})
    assert not is_signed_in(watched)
    root.open(sam).submit(**{box: "on"})

    assert not is_signed_in(idle)
    assert is_signed_in(root)
    assert is_signed_in(give_password())


def test_deactivating_in_the_database_ends_them_too():
    page = give_password()

    User.objects.update(is_active=False)

    assert not is_signed_in(page)


def test_requiring_a_second_factor_ends_sessions_that_had_none(settings):
    page = give_password()
    assert is_signed_in(page)

    settings.WEBHOOKS_SECOND_FACTOR = "required"

    assert not is_signed_in(page)


@pytest.mark.parametrize(
    "backend", ["django.contrib.auth.backends.ModelBackend", backends.PASSWORD]
)
def test_a_session_of_the_last_release_counts_for_nothing(sam, backend):
    theirs = DjangosOwnStore()
    theirs[auth.SESSION_KEY] = str(sam.pk)
    theirs[auth.BACKEND_SESSION_KEY] = backend
    theirs[auth.HASH_SESSION_KEY] = sam.get_session_auth_hash()
    theirs.create()
    client = Client()
    for name in ("sessionid", django_settings.SESSION_COOKIE_NAME):
        client.cookies[name] = theirs.session_key

    assert not is_signed_in(Staff(client))


def test_the_last_release_finds_no_session_of_ours_and_can_delete_a_user(required, sam, clock):
    enrol(clock)
    give_password()
    assert not Session.objects.exists()

    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM auth_user_groups")
        cursor.execute("DELETE FROM auth_user")
    connection.check_constraints()


def test_each_step_has_a_new_session_key(required, clock):
    enrolled = enrol(clock)
    page = give_password()
    halfway = page.response.client.cookies[django_settings.SESSION_COOKIE_NAME].value

    assert is_signed_in(page.submit(code=enrolled.app.now()))
    copy = Client()
    copy.cookies[django_settings.SESSION_COOKIE_NAME] = halfway
    assert Staff(copy).open(CODE).path == LOGIN


@pytest.mark.parametrize(
    "wanted", ["https://127.0.0.9/", "//127.0.0.9/", "/\\127.0.0.9", "javascript:1", "/a\nb", "x"]
)
def test_a_login_never_leads_to_another_site(wanted):
    form = {"username": "sam", "password": PASSWORD, "next": wanted}

    assert Client().post(LOGIN, form).url == "/admin/"


def test_sign_ins_failures_and_sign_outs_are_audited(sam):
    staff_of(give_password()).post("/admin/logout/")
    give_password(PASSWORD, "sam")
    for _ in range(5):
        give_password(password="a guess")

    assert entries("signed_in") == [("sam", {"method": "password"})]
    assert entries("signed_out") == [("sam", {})]
    assert [(actor, detail["reason"]) for actor, detail in entries("sign_in_failed")] == [
        ("an unknown person", "no such user"),
        *[("sam", "wrong password")] * 4,
        ("sam", "locked after too many wrong passwords"),
    ]
    assert PASSWORD not in str(AuditEntry.objects.values())


def disable_password(staff, user):
    form = {"usable_password": "false", "unset-password": "yes"}
    return staff.post(f"/admin/auth/user/{user.id}/password/", **form)


def test_the_last_superuser_cannot_disable_their_password(root):
    user = User.objects.get(username="root")

    assert "This is the last superuser" in disable_password(root, user)
    assert User.objects.get(id=user.id).has_usable_password()

    User.objects.create_superuser("second", password=PASSWORD)
    assert "was disabled" in disable_password(root, user)
    assert entries("updated") == [("root", {"password": "disabled"})]


def test_a_superuser_who_cannot_sign_in_does_not_count(root):
    user = User.objects.get(username="root")
    disable_password(root, User.objects.create_superuser("second", password=PASSWORD))

    assert "This is the last superuser" in disable_password(root, user)
    assert "This is the last superuser" in root.open(user).submit(is_superuser=None)
    assert root.post(f"/admin/auth/user/{user.id}/delete/", post="yes").status == 403


def test_the_last_superuser_cannot_rename_an_emergency_account(root, settings):
    settings.WEBHOOKS_OIDC_ISSUER = "http://127.0.0.1:1"
    settings.WEBHOOKS_EMERGENCY_ACCOUNTS = ["root"]
    User.objects.create_superuser("second", password=PASSWORD)

    page = root.open(User.objects.get(username="root")).submit(username="boss")

    assert "WEBHOOKS_EMERGENCY_ACCOUNTS" in page
    assert is_signed_in(root)


def test_a_dump_opens_no_session():
    page = give_password()
    name = django_settings.SESSION_COOKIE_NAME
    thief = Client()
    thief.cookies[name] = StaffSession.objects.get().session_key

    assert not is_signed_in(Staff(thief))
    assert dump.readable(page.response.client.cookies[name].value) == set()
    assert is_signed_in(page)


def test_logging_out_ends_the_session_for_a_copy_of_its_cookie():
    staff, copy = staff_of(give_password()), Client()
    name = django_settings.SESSION_COOKIE_NAME
    copy.cookies[name] = staff.client.cookies[name].value
    assert is_signed_in(Staff(copy))

    staff.post("/admin/logout/")

    assert not is_signed_in(Staff(copy))


def test_a_password_in_the_wrong_box_is_kept_nowhere_and_is_locked_like_a_name(caplog):
    statuses = [give_password(PASSWORD, "sam").status for _ in range(6)]

    assert statuses == [give_password("sam", "a guess").status for _ in range(6)]
    assert statuses[-1] == 429
    assert dump.readable(PASSWORD) == set()
    assert PASSWORD not in caplog.text
