import pytest
from django.db import connection

from webhooks.operations import storage


@pytest.mark.postgresql
def test_a_database_that_forbids_temporary_files_is_not_taken_for_a_failed_one(db):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL temp_file_limit = 0")

    assert storage.fault() is None
