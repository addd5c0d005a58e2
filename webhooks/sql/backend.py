"""Which database this process uses."""

from functools import cache

from django.db import connection


@cache
def vendor() -> str:
    """`connection.vendor`, without the search for this thread's connection.

    That search takes microseconds, and one group's commit would make it dozens of times.
    """
    return connection.vendor
