"""Which database a run uses, which tests it selects, and the servers that tests share.

`pytest` runs the in-process tests on SQLite. `pytest --postgresql` runs those that use the
database on a throwaway PostgreSQL, and adds those marked `postgresql` and the acceptance tests.
"""

import os
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.conf import settings

from testbed import Authority, Mailbox, MissingProgramError, Receiver, Redis, wait_until

TESTS = Path(__file__).parent

pytest_plugins = [
    "tests.browser",
    "tests.fixtures",
    "tests.migrated",
    "tests.sending",
    "tests.sql.twins",
]


def pytest_addoption(parser):
    parser.addoption(
        "--postgresql",
        action="store_true",
        help="run on a throwaway PostgreSQL, and include the acceptance tests",
    )
    parser.addoption(
        "--pgbouncer",
        action="store_true",
        help="with --postgresql: connect the acceptance tests through PgBouncer",
    )


def pytest_configure(config):
    # Otherwise each test client lists every static file, which is a third of the suite's time.
    settings.WHITENOISE_AUTOREFRESH = True
    config.addinivalue_line("markers", "postgresql: needs PostgreSQL; runs with --postgresql")
    config.addinivalue_line("markers", "acceptance: real processes; runs with --postgresql")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # A group runs in one of xdist's workers, so its tests can share what its fixtures start.
        group = "shared stack" if _shares_the_stack(item) else str(item.path.relative_to(TESTS))
        item.add_marker(pytest.mark.xdist_group(group))
        if item.path.is_relative_to(TESTS / "acceptance"):
            item.add_marker("acceptance")
    if config.getoption("--postgresql"):
        kept = [item for item in items if _needs_postgresql(item) or _uses_the_database(item)]
    else:
        kept = [item for item in items if not _needs_postgresql(item)]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept
    yield
    # The long tests go first, so that the short ones keep every worker busy to the end.
    items.sort(key=lambda item: (not _shares_the_stack(item), not _starts_processes(item)))


def _shares_the_stack(item):
    return "shared_stack" in item.fixturenames


def _starts_processes(item):
    return bool(item.get_closest_marker("acceptance"))


def _uses_the_database(item):
    fixtures = {"db", "transactional_db", "live_server", "django_db_setup"}
    return item.get_closest_marker("django_db") or fixtures & set(item.fixturenames)


def _needs_postgresql(item):
    return any(marker.name in ("postgresql", "acceptance") for marker in item.iter_markers())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing program skips the tests that need it, except in CI, where they fail."""
    report = yield
    missing = call.excinfo and call.excinfo.errisinstance(MissingProgramError)
    if missing and os.environ.get("CI", "").lower() not in ("true", "1"):
        report.outcome = "skipped"
        report.longrepr = (str(TESTS), 0, f"Skipped: {call.excinfo.value}")
    return report


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request, tmp_path_factory):
    """Point Django at this process's own test database, whatever DATABASE_URL says."""
    from django.db import connections

    from tests.migrated import MIGRATED
    from webhooks import sql

    database = connections.settings["default"]
    if request.config.getoption("--postgresql"):
        server = request.getfixturevalue("postgres")
        engine = "config.postgresql"
        location = {
            "NAME": "webhooks",
            "USER": "postgres",
            "HOST": "127.0.0.1",
            "PORT": server.port,
        }
        test_name = "test_webhooks"
        database["TEST"]["TEMPLATE"] = MIGRATED
    else:
        # A file, since threads share it.
        engine = "django.db.backends.sqlite3"
        test_name = str(tmp_path_factory.mktemp("database") / "test.sqlite3")
        location = {"NAME": test_name}
    if database["ENGINE"] != engine:
        database["OPTIONS"] = {}
    database.update(ENGINE=engine, **location)
    database["TEST"]["NAME"] = test_name
    # Loading the models has already made a connection object for the engine in the settings.
    connections["default"] = connections.create_connection("default")
    sql.vendor.cache_clear()


@pytest.fixture(autouse=True)
def _one_date():
    """Many tests take today's date more than once, so none starts in the last minute of a day."""

    def clear_of_midnight():
        now = datetime.now(UTC)
        return (now + timedelta(minutes=1)).date() == now.date()

    wait_until(clear_of_midnight, timeout=90, interval=1)


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def mailbox():
    with Mailbox() as server:
        yield server


@pytest.fixture(scope="session")
def ca():
    with Authority() as authority:
        yield authority


@pytest.fixture
def make_receiver(ca):
    """Starts receivers: `make_receiver()`, `make_receiver(ca.expired())`, `(tls12_only=True)`."""
    with ExitStack() as receivers:

        def make(certificate=None, *, plain_http=False, **options):
            certificate = None if plain_http else certificate or ca.issue()
            return receivers.enter_context(Receiver(certificate, **options))

        yield make


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()
