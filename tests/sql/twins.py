"""A statement's twins are its files for PostgreSQL and for SQLite.

`pytest --every-twin` fails if a twin for the run's database was never executed, so that the two
cannot drift apart unseen. It makes sense only for the whole suite, and `scripts/test` passes it.
"""

from pathlib import Path

import pytest

import webhooks
from webhooks.sql import statements

WEBHOOKS = Path(webhooks.__file__).parent


def written_for(vendor):
    """The names of the statements that have a file for this database alone."""
    suffix = f".{vendor}.sql"
    return {
        f"{path.parent.parent.relative_to(WEBHOOKS)}/{path.name.removesuffix(suffix)}"
        for path in WEBHOOKS.rglob(f"sql/*{suffix}")
    }


def pytest_addoption(parser):
    parser.addoption(
        "--every-twin",
        action="store_true",
        help="fail unless each SQL statement's twin for this database is executed",
    )


def pytest_configure(config):
    if config.getoption("--every-twin"):
        config.pluginmanager.register(EveryTwin(config))


class EveryTwin:
    def __init__(self, config):
        self.vendor = "postgresql" if config.getoption("--postgresql") else "sqlite"
        self.missed = written_for("postgresql") & written_for("sqlite")
        read = statements._statement

        def read_and_note(name, vendor):
            if vendor == self.vendor:
                self.missed.discard(name)
            return read(name, vendor)

        statements._statement = read_and_note

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        # One of xdist's workers has ended. If it crashed, it has left no output.
        self.missed &= set(getattr(node, "workeroutput", {}).get("missed_twins", self.missed))

    def pytest_sessionfinish(self, session):
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["missed_twins"] = list(self.missed)
        elif self.missed:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for name in sorted(self.missed):
            terminalreporter.line(f"FAILED: no test executed {name} on {self.vendor}", red=True)
