"""The order of the hooks' steps, in a cluster that takes a few looks to do what it is asked."""

from collections import Counter

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from webhooks.contract.refusals import Conflict
from webhooks.models import Installation
from webhooks.processes.kubernetes import hooks
from webhooks.processes.kubernetes.cluster import Deployment


class Cluster:
    def __init__(self, dispatchers=2):
        self.replicas = {"web": 2, "dispatcher": dispatchers}
        # Pods that are shutting down, one of which ends at each look.
        self.leaving = []
        self.steps = []

    def deployments(self):
        return {name: Deployment(count, rolled_out=True) for name, count in self.replicas.items()}

    def pods(self):
        del self.leaving[:1]
        return +Counter(self.replicas) + Counter(self.leaving)

    def scale(self, process, replicas):
        self.note(f"scale to {replicas}")
        self.leaving += [process] * 3 * (self.replicas[process] - replicas)
        self.replicas[process] = replicas

    def delete_job(self, name):
        self.leaving += [name] * 3

    def note(self, step):
        assert not self.leaving, f"{step} while pods are still shutting down"
        self.steps.append(step)


@pytest.fixture
def cluster(db, monkeypatch):
    cluster = Cluster()
    monkeypatch.setattr(hooks, "POLL_SECONDS", 0)
    monkeypatch.setattr(hooks, "call_command", lambda name, **options: cluster.note(name))
    monkeypatch.setattr(connection, "close", lambda: None)  # It is in the test's transaction.
    return cluster


def applied():
    return MigrationRecorder(connection).migration_qs


def test_dispatchers_have_ended_before_a_migration_and_start_after_every_old_pod(cluster):
    applied().filter(app="webhooks").latest("name").delete()

    hooks.release(cluster, print)
    cluster.leaving = ["web"] * 3 + ["kafka"] * 3
    hooks.resume(cluster, 3, print)

    assert cluster.steps == ["scale to 0", "migrate", "scale to 3"]


def test_with_no_new_migration_sending_goes_on(cluster):
    applied().create(app="an_app_that_was_removed", name="0001_initial")

    hooks.release(cluster, print)

    assert cluster.steps == ["migrate"]


def test_another_installations_database_stops_nothing(cluster):
    applied().filter(app="webhooks").latest("name").delete()
    Installation.objects.update_or_create(defaults={"public_url": "https://other.example.com"})

    with pytest.raises(Conflict, match="belongs to"):
        hooks.release(cluster, print)

    assert cluster.steps == []


def test_an_older_image_is_refused_once_the_upgrade_is_finished(cluster):
    applied().create(app="webhooks", name="9999_later")

    with pytest.raises(Conflict, match=r"9999_later.*Nothing was changed"):
        hooks.release(cluster, print)

    assert cluster.steps == []


def test_an_unfinished_upgrade_can_be_rolled_back_but_for_its_dispatchers(cluster):
    applied().create(app="webhooks", name="9999_later")
    cluster.replicas["dispatcher"] = 0

    hooks.release(cluster, print)
    with pytest.raises(Conflict, match="9999_later"):
        hooks.resume(cluster, 2, print)

    assert cluster.steps == []
