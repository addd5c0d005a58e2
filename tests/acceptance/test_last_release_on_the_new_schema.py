"""Between `release` and its replacement, the last release serves rows that today's has written."""

import html
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests

from testbed import Redis, Stack, production_environment, wait_until
from testbed.api import Merchant
from testbed.releases import LAST_RELEASE, check_out
from tests.staff.people import LOGIN, PASSWORD

# Nothing is sent to it, since no dispatcher runs.
URL = "https://127.0.0.1:1/webhooks?shop=7"
# No walk of links goes on past this many pages.
MOST_PAGES = 120

HIRE = f"""
User.objects.create_superuser("sam", password="{PASSWORD}")
leaver = User.objects.create_user("leaver")
from webhooks.staff.models import Identity
Identity.objects.create(user=leaver, issuer="https://login.example", subject="leaver")
"""
UNKNOWN_JOBS = """
from celery import current_app
current_app.loader.import_default_modules()
print(*PeriodicTask.objects.exclude(task__in=list(current_app.tasks)).values_list("task"))
"""
AGE_AND_PRUNE = """
import datetime
from django.utils import timezone
from webhooks import tasks
from webhooks.history import partitions
long_ago = timezone.now() - datetime.timedelta(days=90)
partitions.make([long_ago.date()])
for id, day in zip({ids}, [long_ago.date(), datetime.date(1970, 1, 1)]):
    Delivery.objects.filter(event=id).update(day=day, status="CANCELLED", due_at=None)
    Event.objects.filter(id=id).update(day=day, accepted_at=long_ago)
tasks.prune_events()
tasks.tidy()
assert long_ago.date() not in partitions.days()
"""


@pytest.fixture(scope="module")
def both(postgres, ca, tmp_path_factory):
    code = check_out(LAST_RELEASE, tmp_path_factory.mktemp("released"))
    with Redis() as redis:
        environment = production_environment(postgres.create_database(), redis.url(), ca)
        with Stack(environment, code) as old, Stack(environment) as new:
            old.start("web", "worker")
            new.start("web")
            new.use_platform_key(old.platform.key)
            yield SimpleNamespace(old=old, new=new)
            assert '"ERROR"' not in old.logs(1000)


@pytest.fixture
def merchant(both):
    """Today's release makes it and its rows, and the client calls the last release."""
    made = both.new.platform.create_merchant()
    endpoint = made.create_endpoint(URL)
    merchant = Merchant(both.old.platform, made.id, made.email, made.key)
    merchant.endpoint_id = endpoint["id"]
    merchant.event_ids = [made.publish(idempotency_key=key) for key in "ab"]
    return merchant


@pytest.fixture
def browser():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def submit(browser, url, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(url).text)[1]
    return browser.post(url, {"csrfmiddlewaretoken": token, **fields})


def walk(browser, origin, root):
    """Open each page that links lead to from `root`, and return their text."""
    paths, texts = [root], []
    for path in paths:
        page = browser.get(origin + path, allow_redirects=False, timeout=60)
        assert page.status_code < 500, path
        texts.append(page.text)
        for link in re.findall(rf'href="({root}[^"?#]*)"', page.text):
            if html.unescape(link) not in paths and len(paths) < MOST_PAGES:
                paths.append(html.unescape(link))
    return "".join(texts)


def test_its_admin_shows_them_and_deletes_a_user(both, merchant, browser):
    both.new.manage("shell", "-c", HIRE)
    submit(browser, both.old.url + LOGIN, username="sam", password=PASSWORD)

    shown = walk(browser, both.old.url, "/admin/")

    assert all(each in shown for each in [URL.replace("shop=7", "[hidden]"), *merchant.event_ids])
    both.old.manage("shell", "-c", "User.objects.get(username='leaver').delete()")


def test_its_portal_shows_them(both, merchant, browser):
    link = both.new.platform.post(f"/merchants/{merchant.id}/portal-links")["url"]
    submit(browser, f"{both.old.url}/portal/enter/", link=urlsplit(link).fragment)

    shown = walk(browser, both.old.url, "/portal/")

    assert all(each in shown for each in [URL, *merchant.event_ids])


def test_it_replays_and_erases_them(both, merchant):
    first, second = merchant.event_ids
    platform = merchant.platform

    merchant.post(f"/events/{second}/redeliver")
    assert len(merchant.deliveries()) == 3
    platform.call("DELETE", f"/events/{first}/payload")
    assert both.old.query("SELECT size FROM webhooks_event WHERE id = %s", [first]) == [(0,)]
    platform.call("DELETE", f"/merchants/{merchant.id}")

    erasure = f"/merchants/{merchant.id}/erasure"
    wait_until(lambda: platform.get(erasure)["finished_at"], interval=0.2, timeout=60)
    assert not both.old.query("SELECT FROM webhooks_event WHERE merchant_id = %s", [merchant.id])


def test_its_retention_prunes_them_by_the_day_and_by_the_row(both, merchant):
    both.old.manage("shell", "-c", AGE_AND_PRUNE.format(ids=merchant.event_ids))

    assert merchant.all("/events") == merchant.deliveries() == []


def test_its_workers_are_given_no_recurring_job_that_they_lack(both):
    assert both.old.manage("shell", "-v0", "-c", UNKNOWN_JOBS) == "\n"
