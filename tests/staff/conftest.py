import pytest
from django.contrib.auth.models import Group, User

from tests.admin.conftest import _fresh_login_limits, _quick_passwords, log_in, root
from tests.keys.conftest import configure, server, vault
from tests.staff.people import PASSWORD

__all__ = [
    "_fresh_login_limits",
    "_quick_passwords",
    "configure",
    "log_in",
    "root",
    "server",
    "vault",
]


@pytest.fixture
def sam(db, _quick_passwords):
    user = User.objects.create_user("sam", password=PASSWORD, is_staff=True)
    user.groups.add(Group.objects.get(name="operations"))
    return user


@pytest.fixture
def required(settings):
    settings.WEBHOOKS_SECOND_FACTOR = "required"
