"""`revoke_access`, which is run after a restore."""

import pytest
from django.core.management import CommandError
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import AuditEntry
from tests.adoption.conftest import manage
from tests.portal.visitor import link_for
from webhooks.contract.refusals import NotFound
from webhooks.portal import visits


def is_open(session):
    return any(visit.is_open for visit in visits.opened_with({"": session}).values())


EVERY_KIND = {"platform key", "merchant key", "session", "link"}


def opens(link):
    try:
        return visits.enter(link)
    except NotFound:
        return None


@pytest.fixture
def grant(merchant):
    """Makes one of each kind, and returns a function that says which of them still admit."""

    def grant():
        made = {
            "platform key": (api_keys.recognise, api_keys.issue(audit.SYSTEM, None)[1]),
            "merchant key": (api_keys.recognise, api_keys.issue(audit.SYSTEM, merchant)[1]),
            "session": (is_open, visits.enter(link_for(merchant)).session),
            "link": (opens, link_for(merchant)),
        }
        return lambda: {kind for kind, (admits, token) in made.items() if admits(token)}

    return grant


def test_only_what_is_older_is_revoked(grant):
    older, time, newer = grant(), timezone.now(), grant()

    manage("revoke_access", "--before", time.isoformat())

    assert (older(), newer()) == (set(), EVERY_KIND)
    assert AuditEntry.objects.filter(action="key.revoked").count() == 2
    assert AuditEntry.objects.get(action="portal.sessions_revoked").detail["count"] == 2


@pytest.mark.parametrize(
    ("option", "revoked"),
    [
        ("--only=platform-keys", {"platform key"}),
        ("--only=merchant-keys", {"merchant key"}),
        ("--only=portal-sessions", {"session", "link"}),
        ("--dry-run", set()),
    ],
)
def test_it_can_be_narrowed(grant, option, revoked):
    admitting = grant()

    manage("revoke_access", "--before", "now", option)

    assert admitting() == EVERY_KIND - revoked


@pytest.mark.parametrize(("time", "reason"), [("2999-01-01", "future"), ("03/04/26", "a date or")])
def test_a_bad_time_revokes_nothing(grant, time, reason):
    admitting = grant()

    with pytest.raises(CommandError, match=reason):
        manage("revoke_access", "--before", time)

    assert admitting() == EVERY_KIND
