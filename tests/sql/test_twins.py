"""A statement that is written for one database has its twin for the other."""

from tests.sql.twins import WEBHOOKS, written_for

# The code runs each of these on one database only.
POSTGRESQL_ONLY = {
    "history/count_partitions",
    "history/lock_events",
    "history/partitions",
    "history/unanalysed_columns",
    "operations/write_temporary_file",
    "publishing/limit_waits",
    "support/open_publishes",
}
SQLITE_ONLY = {"deliveries/next_stamp"}


def test_no_twin_is_missing():
    postgresql, sqlite = written_for("postgresql"), written_for("sqlite")
    assert postgresql - sqlite == POSTGRESQL_ONLY
    assert sqlite - postgresql == SQLITE_ONLY


def test_no_twin_is_hidden_by_a_file_for_both_databases():
    names = written_for("postgresql") | written_for("sqlite")
    shared = (WEBHOOKS / "{0}/sql/{2}.sql".format(*name.rpartition("/")) for name in names)
    assert [path for path in shared if path.exists()] == []
