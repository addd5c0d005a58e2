"""Logging in, and the audit of users, groups and beat jobs."""

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import Group, Permission, User
from django.test import Client
from django_celery_beat.models import PeriodicTask

from merchants.models import AuditEntry
from tests.admin.pages import Staff, last_change
from webhooks.admin.display import url_of

PASSWORD = "correct horse battery"
NEW_PASSWORD = "a staple and a stable"


@pytest.fixture
def user(db):
    return User.objects.create_user("sam", password=PASSWORD, is_staff=True)


def try_login(password, username="sam"):
    return Staff(Client()).post("/admin/login/", username=username, password=password)


def lock_out():
    assert [try_login("wrong").status for _ in range(5)] == [200, 200, 200, 200, 429]


def test_five_wrong_passwords_lock_that_name_for_a_while(user, clock):
    User.objects.create_user("kim", password=PASSWORD, is_staff=True)
    lock_out()

    clock.shift(14 * 60)
    assert "ends 15 min after it began" in try_login(PASSWORD)
    assert try_login(PASSWORD, "kim").path == "/admin/"
    clock.shift(61)
    assert try_login(PASSWORD).path == "/admin/"


def test_a_mistyped_password_is_not_stored(user):
    try_login(PASSWORD + "!")

    assert PASSWORD not in str(AccessAttempt.objects.values().get())


def test_operations_can_unlock_a_name(user, operations):
    lock_out()

    operations.press(AccessAttempt.objects.get(), "unlock")

    assert last_change() == ("operations", "user.unlocked", "sam")
    assert try_login(PASSWORD).path == "/admin/"


def test_a_users_life_is_in_the_audit_log_without_their_passwords(root):
    viewer, support = (Group.objects.get(name=name).id for name in ("viewer", "support"))
    form = {"username": "sam", "password1": PASSWORD, "password2": PASSWORD, "groups": viewer}
    root.post("/admin/auth/user/add/", **form)
    sam = User.objects.get(username="sam")
    assert "Overview" in try_login(PASSWORD)

    root.post(url_of(sam), username="sam", is_active="on", is_staff="on", groups=support)
    new = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD, "usable_password": "true"}
    root.post(f"/admin/auth/user/{sam.id}/password/", **new)
    root.post(f"/admin/auth/user/{sam.id}/delete/", post="yes")

    entries = AuditEntry.objects.filter(actor="root", target="sam").order_by("id")
    created, regrouped, rekeyed, deleted = entries
    assert (created.action, deleted.action) == ("user.created", "user.deleted")
    assert regrouped.detail == {"groups": {"from": ["viewer"], "to": ["support"]}}
    assert rekeyed.detail == {"password": "changed"}
    assert not any(word in str(entries.values()) for word in (PASSWORD, NEW_PASSWORD))
    assert PASSWORD not in str(created.detail)


def test_changing_ones_own_password_is_audited(user):
    staff = Staff(Client())
    staff.client.force_login(user)
    new = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}

    staff.post("/admin/password_change/", old_password=PASSWORD, **new)

    assert last_change() == ("sam", "user.updated", "sam")


def test_a_new_group_is_audited_and_an_installed_one_cannot_be_edited(root):
    resend = Permission.objects.get(codename="resend")

    root.post("/admin/auth/group/add/", name="night shift", permissions=resend.id)

    assert AuditEntry.objects.get(action="group.created").detail["permissions"]["to"] == [
        str(resend)
    ]
    viewer = Group.objects.get(name="viewer")
    assert root.post(url_of(viewer), name="viewer", permissions=resend.id).status == 403


def test_a_beat_job_can_change_its_pace_but_not_its_task(operations):
    job = PeriodicTask.objects.get(task="webhooks.send_notices")

    operations.press(job, "set_pace", seconds=30, task="webhooks.publish", kwargs='{"a":1}')
    page = operations.press(job, "pause")

    job.refresh_from_db()
    assert (job.task, job.kwargs) == ("webhooks.send_notices", "{}")
    assert (job.interval.every, job.enabled) == (30, False)
    assert PeriodicTask.objects.get(task="webhooks.reconcile").interval.every == 10
    assert "interval: every 10 seconds → every 30 seconds" in page
    assert "Status On" in operations.press(job, "resume")


def test_the_list_of_users_says_who_cannot_log_in(root, user):
    assert "Cannot log in" not in root.open(User)

    User.objects.filter(id=user.id).update(is_staff=False)

    assert "Cannot log in" in root.open(User)


def test_logging_out_says_so_and_ends_the_session(viewer):
    assert "You are logged out" in viewer.post("/admin/logout/")
    assert viewer.open("/admin/").path == "/admin/login/"
