"""Databases that are migrated once in a run, and copied for each pytest process and each stack.

Migrating takes seconds, and copying does not. The migrations store no secret, so a copy works with
any stack's keys.
"""

import fcntl
import os
import shutil
from contextlib import contextmanager

import pytest

from testbed import Authority, Postgres, Redis, Stack, production_environment

# Names of templates. The second also holds a platform key, which `platform_key` gives.
MIGRATED, WITH_A_KEY = "migrated", "with_a_key"

_SETTINGS = {"fsync": "off", "max_connections": 300}


def _filled_once(tmp_path_factory, name, fill):
    """A folder that the first of xdist's workers to want it fills, while the others wait."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / name
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = tmp_path_factory.mktemp(name)
            fill(draft)
            draft.rename(folder)
    return folder


@pytest.fixture(scope="session")
def _migrated_postgresql(tmp_path_factory):
    def fill(folder):
        with Postgres(_SETTINGS) as server, Redis() as redis, Authority() as ca:
            migrated = server.create_database(name=MIGRATED)
            with Stack(production_environment(migrated, redis.url(), ca)) as stack:
                stack.release()
                stack.environment["DATABASE_URL"] = server.create_database(MIGRATED, WITH_A_KEY)
                (folder / "key").write_text(stack.platform.key)
            server.stop_and_copy(folder / "data")

    return _filled_once(tmp_path_factory, "postgresql", fill)


@pytest.fixture(scope="session")
def postgres(_migrated_postgresql):
    """One server per pytest process. A test that stops a server must start its own."""
    with Postgres(_SETTINGS, copy_of=_migrated_postgresql / "data") as server:
        yield server


@pytest.fixture
def own_postgres(_migrated_postgresql):
    with Postgres(_SETTINGS, copy_of=_migrated_postgresql / "data") as server:
        yield server


@pytest.fixture(scope="session")
def platform_key(_migrated_postgresql):
    return (_migrated_postgresql / "key").read_text()


@pytest.fixture(scope="session")
def open_embedded_stack(tmp_path_factory):
    """`with open_embedded_stack(**variables)` gives a migrated stack on SQLite, with no Redis."""

    def fill(folder):
        with Stack({"WEBHOOKS_DATA_DIR": str(folder / "var")}) as stack:
            stack.release()
            (folder / "key").write_text(stack.platform.key)

    migrated = _filled_once(tmp_path_factory, "sqlite", fill)

    @contextmanager
    def open_embedded_stack(**variables):
        with Stack(variables) as stack:
            shutil.copytree(migrated / "var", stack.environment["WEBHOOKS_DATA_DIR"])
            stack.use_platform_key((migrated / "key").read_text())
            yield stack

    return open_embedded_stack
