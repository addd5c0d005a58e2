"""The Procfile's processes on PostgreSQL and Redis. Tests share them, a merchant each."""

from contextlib import contextmanager, nullcontext

import pytest

from testbed import Mailbox, Pooler, Redis, Stack, production_environment
from tests.migrated import WITH_A_KEY


@pytest.fixture(scope="package")
def pooler(postgres):
    with Pooler(postgres) as server:
        yield server


@pytest.fixture(scope="package")
def stacks_pooler(request, postgres):
    """The pooler for `--pgbouncer`. It shows clients' addresses, for `wait_for_slow_commit`."""
    wanted = request.config.getoption("--pgbouncer")
    with Pooler(postgres, show_clients=True) if wanted else nullcontext() as server:
        yield server


@pytest.fixture(scope="package")
def open_stack(postgres, platform_key, stacks_pooler, ca):
    """`with open_stack(redis, **variables)` gives a migrated stack that runs nothing yet."""

    @contextmanager
    def open_stack(redis, **variables):
        database = postgres.create_database(WITH_A_KEY)
        database = stacks_pooler.through(database) if stacks_pooler else database
        with Stack(production_environment(database, redis.url(), ca) | variables) as stack:
            stack.use_platform_key(platform_key)
            yield stack

    return open_stack


@pytest.fixture(scope="package")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="package")
def mail_server():
    with Mailbox() as server:
        yield server


@pytest.fixture(scope="package")
def shared_stack(open_stack, broker, mail_server):
    """Every line of the Procfile, with short waits between attempts."""
    with open_stack(
        broker,
        EMAIL_URL=mail_server.url,
        WEBHOOKS_RETRY_DELAYS=",".join(["0.2"] * 7),
        WEBHOOKS_SUSPEND_MIN_SECONDS="0",
    ) as stack:
        stack.start(release=False)
        yield stack


@pytest.fixture(scope="package")
def stack(shared_stack):
    """A module that needs a stack of its own overrides this."""
    return shared_stack


@pytest.fixture
def merchant(stack):
    return stack.platform.create_merchant()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the processes' logs beside a failure."""
    report = yield
    if report.failed and call.when == "call":
        for value in item.funcargs.values():
            if isinstance(value, Stack):
                report.sections.append(("Logs of the stack", value.logs()))
    return report
