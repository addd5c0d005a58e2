import pytest
from django_celery_beat.models import PeriodicTask

from webhooks import formats
from webhooks.contract.refusals import Conflict
from webhooks.models import DataFormat
from webhooks.operations import beat_jobs
from webhooks.processes import upgrading

CLIENT = {"token_url": "https://auth.example/token", "client_id": "us", "client_secret": "hush"}
PLAIN = {"oauth": CLIENT, "filters": [{"field": "metadata.shop", "op": "present"}]}
NEW = {
    "oauth.resource": {"oauth": CLIENT | {"resource": "https://shop.example"}},
    "filters[0].field": {"filters": [{"field": "metadata['a.b']", "op": "present"}]},
}


def test_a_new_database_has_the_newest(db):
    assert formats.in_force() == 3


@pytest.mark.parametrize("field", NEW)
def test_what_old_processes_would_misread_waits_for_the_upgrade(make_endpoint, field):
    DataFormat.objects.create(number=2)
    make_endpoint(**PLAIN)

    with pytest.raises(Conflict, match="starting a dispatcher") as refusal:
        make_endpoint(**NEW[field])

    assert refusal.value.field == field
    formats.raise_to_newest()
    make_endpoint(**NEW[field])


def test_a_new_recurring_job_starts_with_the_end_of_the_upgrade_and_is_not_missed_before(db):
    DataFormat.objects.create(number=2)
    PeriodicTask.objects.all().delete()
    new_job = PeriodicTask.objects.filter(task="webhooks.repair_times")

    beat_jobs.install()
    assert (new_job.exists(), beat_jobs.stopped()) == (False, {})

    upgrading.finish()
    assert (new_job.exists(), beat_jobs.stopped()) == (True, {})
