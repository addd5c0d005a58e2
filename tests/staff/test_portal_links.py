"""Staff can open a portal link that they make, so it must end when their own access does."""

import re

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db import connection
from django.test import Client

from tests.api.conftest import fresh_rate_limits
from tests.portal.visitor import ENTER, Visitor
from tests.staff.people import enrol

__all__ = ["fresh_rate_limits"]


@pytest.fixture
def staff(sam, required, clock):
    return enrol(clock).staff


def link_by(staff, merchant):
    return re.search(r"whpl_\w+", staff.press(merchant, "invite", user="Bo").html)[0]


def enter(link):
    visitor = Visitor(Client())
    visitor.post(ENTER, link=link)
    return visitor


def is_inside(visitor):
    return visitor.open("endpoints").status == 200


def deactivate_and_reactivate(sam):
    for sam.is_active in (False, True):
        sam.save()


def delete_as_the_last_release_does(sam):
    sam.groups.clear()
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM auth_user WHERE id = %s", [sam.id])


ENDINGS = {
    "deactivated for a moment": deactivate_and_reactivate,
    "deactivated in the database": lambda sam: User.objects.update(is_active=False),
    "no longer staff": lambda sam: User.objects.update(is_staff=False),
    "deleted": lambda sam: sam.delete(),
    "deleted by the last release": delete_as_the_last_release_does,
    "moved to support": lambda sam: sam.groups.set(Group.objects.filter(name="support")),
    "second factor reset": lambda sam: call_command("reset_second_factor", "sam"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_link_and_its_session_end_with_their_makers_access(staff, sam, merchant, ending):
    unopened, visitor = link_by(staff, merchant), enter(link_by(staff, merchant))
    merchants_own = Visitor.of(merchant)
    assert is_inside(visitor)

    ENDINGS[ending](sam)

    assert not is_inside(visitor)
    assert not is_inside(enter(unopened))
    assert is_inside(merchants_own)


def test_it_outlasts_a_logout_and_a_colleagues_deactivation(staff, merchant):
    link = link_by(staff, merchant)

    staff.post("/admin/logout/")
    User.objects.create_user("kim", is_active=False)

    assert is_inside(enter(link))
