"""Members of staff, and deliveries that a real receiver has put in each state."""

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from merchants import api_keys, audit, rate_limits
from testbed import Answer
from tests.admin.pages import PRIVATE_DATA, PRIVATE_RESPONSE, Staff, order
from webhooks.models import Delivery, RejectedPublish
from webhooks.publishing import task_intake


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture(autouse=True)
def _fresh_login_limits():
    rate_limits.counters.cache_clear()
    yield
    rate_limits.counters.cache_clear()


@pytest.fixture
def log_in(db):
    """`log_in("viewer")`. The name `root` is a superuser, and any other is in no group."""

    def log_in(group):
        user = User.objects.create(username=group, is_staff=True, is_superuser=group == "root")
        user.groups.set(Group.objects.filter(name=group))
        client = Client()
        client.force_login(user)
        return Staff(client)

    return log_in


@pytest.fixture
def viewer(log_in):
    return log_in("viewer")


@pytest.fixture
def support(log_in):
    return log_in("support")


@pytest.fixture
def operations(log_in):
    return log_in("operations")


@pytest.fixture
def root(log_in):
    return log_in("root")


@pytest.fixture
def attempted(endpoint, receiver, publish, dispatch):
    """`attempted(404)` publishes an order, has the receiver answer, and returns the delivery."""

    def attempted(answer, order_id="1234"):
        receiver.answer(answer)
        event_id = publish(data=order(order_id)).id
        dispatch()
        return Delivery.objects.get(event=event_id, endpoint=endpoint)

    return attempted


@pytest.fixture
def dead_letter(attempted):
    return attempted(Answer(404, body=PRIVATE_RESPONSE.encode()))


@pytest.fixture
def reject(db):
    def reject(task_id, merchant="newcomer"):
        event = {"merchant": merchant, "type": "payment.captured", "data": order(task_id)}
        task_intake.accept_one(task_id, (), event)
        rejected = RejectedPublish.objects.get(task_id=task_id)
        assert PRIVATE_DATA in rejected.payload
        return rejected

    return reject


@pytest.fixture
def key(merchant):
    return api_keys.issue(audit.SYSTEM, merchant)[0]
