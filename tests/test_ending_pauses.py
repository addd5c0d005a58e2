"""Which changes to an endpoint end its pause."""

import pytest
from django.utils import timezone

from tests import steps
from tests.steps import OWNER
from webhooks import endpoints, probes
from webhooks.models import EndpointState


@pytest.fixture
def paused(endpoint):
    now = timezone.now()
    EndpointState.objects.update(paused_since=now, failing_since=now, unanswered_since=now)
    return endpoint


def failures():
    return set(
        EndpointState.objects.values_list("paused_since", "failing_since", "unanswered_since").get()
    )


def test_a_new_url_ends_it_and_other_changes_do_not(paused, receiver):
    endpoints.update(OWNER, paused, url=paused.url, description="Mine", enabled=True)
    assert paused.paused_since

    endpoints.update(OWNER, paused, url=receiver.url("/new"))

    assert (failures(), paused.paused_since) == ({None}, None)


def test_enabling_ends_it(paused):
    endpoints.disable(OWNER, paused)
    endpoints.enable(OWNER, paused)

    assert failures() == {None}


def test_the_end_of_a_suspension_ends_it(paused):
    steps.suspend(paused)
    probes.verify(OWNER, paused)

    assert failures() == {None}
