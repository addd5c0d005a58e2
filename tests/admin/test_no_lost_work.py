"""Two people in one form, and one person who sends a form twice."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from tests.admin.pages import Page
from webhooks.admin.display import url_of
from webhooks.models import Delivery, EventType, Profile

CONFLICT = "Someone else has changed this"


def page_of(version, name):
    return url_of(version).replace("change", name)


@pytest.fixture
def captured(db):
    return EventType.objects.get(name="payment.captured")


def test_a_second_save_shows_the_sunset_and_then_keeps_it(operations, root, captured):
    operations.open(page_of(captured, "next")).submit()
    operations.press(EventType.objects.get(version=2), "make_live")
    first, second = (staff.open(page_of(captured, "edit")) for staff in (operations, root))
    today, later = (timezone.now().date() + timedelta(days=days) for days in (0, 400))
    assert "Saved" in first.submit(deprecated_at=today, sunset_at=later)

    conflict = second.submit(description="Money came in.")

    assert CONFLICT in conflict
    assert f"Sunset: nothing → {later} 00:00:00" in conflict
    assert conflict.fields["description"] == "Money came in."
    assert EventType.objects.get(id=captured.id).description == captured.description
    assert "Saved" in conflict.submit()
    captured.refresh_from_db()
    assert (captured.description, captured.sunset_at.date()) == ("Money came in.", later)


def test_a_long_text_shows_only_the_lines_that_changed(operations, captured):
    first, second = (operations.open(page_of(captured, "edit")) for _ in range(2))
    first.submit(example=first.fields["example"].replace("EUR", "GBP"))

    assert 'Example: "currency": "EUR", → "currency": "GBP",' in second.submit()


def test_a_second_save_does_not_reactivate_a_user(root, viewer):
    user = User.objects.get(username="viewer")
    first, second = root.open(user), root.open(user)
    first.submit(is_active=None)

    conflict = second.submit(first_name="Desk")

    assert "Active: now off" in conflict
    conflict.submit()
    assert User.objects.values_list("first_name", "is_active").get(id=user.id) == ("Desk", False)
    assert user.groups.get().name == "viewer"


def test_groups_and_profiles_notice_a_change_too(root):
    group, profile = Group.objects.create(name="auditors"), Profile.objects.get(name="github")
    for url, field in ((url_of(group), "name"), (url_of(profile, "edit"), "signature_header")):
        first, second = root.open(url), root.open(url)
        assert CONFLICT not in first.submit(**{field: "X-First"})

        conflict = second.submit(**{field: "X-Second"})

        assert "→ X-First" in conflict
        assert conflict.fields[field] == "X-Second"


def test_a_form_that_is_sent_twice_acts_once_and_answers_alike(operations, dead_letter, captured):
    for url in (
        url_of(dead_letter, "redeliver"),
        url_of(dead_letter.event, "redeliver"),
        page_of(captured, "next"),
    ):
        form = operations.open(url)
        first, again = form.submit(), form.submit()
        assert (first.status, again.path) == (200, first.path)
        assert (
            first.html.count('<li class="success">')
            == again.html.count('<li class="success">')
            == 1
        )

    assert Delivery.objects.count() == 1 + 2
    assert EventType.objects.filter(name=captured.name).count() == 2
    operations.open(url_of(dead_letter, "redeliver")).submit()
    assert Delivery.objects.count() == 1 + 3


def test_two_people_who_add_the_same_version_do_not_make_two(operations, root, captured):
    first, second = (staff.open(page_of(captured, "next")) for staff in (operations, root))
    first.submit()

    assert "The next version: 2 → 3" in second.submit()
    assert EventType.objects.filter(name=captured.name).count() == 2


@pytest.mark.parametrize("box", ["is_superuser", "is_staff", "is_active"])
def test_the_last_superuser_stays_one(root, box):
    user = User.objects.get(username="root")

    assert "This is the last superuser" in root.open(user).submit(**{box: None})
    assert root.post(url_of(user).replace("change", "delete"), post="yes").status == 403
    assert getattr(User.objects.get(id=user.id), box)

    User.objects.create(username="second", is_staff=True, is_superuser=True)
    root.open(user).submit(**{box: None})
    assert not getattr(User.objects.get(id=user.id), box)


def test_an_older_tab_logs_out_and_its_other_forms_get_a_page(support, dead_letter):
    older = Client(enforce_csrf_checks=True)
    older.cookies = support.client.cookies

    assert "out of date" in Page(older.post(url_of(dead_letter, "replay")))
    assert "press “Log out”" in support.open("/admin/logout/")
    assert "You are logged out" in Page(older.post("/admin/logout/"))
    assert support.open("/admin/").path == "/admin/login/"


def test_a_fraction_keeps_its_digits_and_an_id_its_case(operations, captured):
    form = operations.open(page_of(captured, "edit"))
    example = json.dumps(json.loads(form.fields["example"]) | {"fee": "?"}).replace('"?"', "10.50")

    assert '"fee": 10.50' in form.submit(example=example)
    operations.open(page_of(captured, "next")).submit()
    deleted = operations.press(EventType.objects.get(version=2), "delete")
    assert '<li class="success">payment.captured v2 is deleted.' in deleted.html
