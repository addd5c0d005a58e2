"""The estimate takes the database's costs from `aged`, and never from a new database."""

from benchmarks import sizing

NEW = {
    "cpu_us_per_delivery": {"web": 200, "dispatcher": 200, "postgres": 200},
    "bytes_per_delivery": 2000,
    "wal_bytes_per_delivery": 4000,
    "database_connections": 10,
}
AGED = {
    "cpu_us_per_delivery": {"postgres": 400},
    "wal_bytes_per_delivery": 20_000,
    "blocks_read_per_delivery": 5,
}


def test_the_database_is_sized_from_one_that_has_aged():
    table = sizing.table({"peak-api": NEW, "aged": AGED})

    for estimate in ("10 cores", "300 MB/s", "75,000/s"):
        assert f"| {estimate} |" in table
    assert sizing.table({"peak-api": NEW}) == ""
