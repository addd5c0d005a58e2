"""The bound on one answer of the API, which keeps a web process's memory bounded too."""

from collections.abc import Iterable
from itertools import accumulate

MAX_BYTES = 8 * 1024 * 1024
# Room for a row's short fields, and for its share of the JSON around the rows.
ROW_BYTES = 4096


def rows_that_fit(sizes: Iterable[int]) -> int:
    """How many rows to show from the start, given the bytes of each one's large fields.

    The first row is always shown, so that a reader always moves on.
    """
    totals = accumulate(size + ROW_BYTES for size in sizes)
    return sum(total <= MAX_BYTES or index == 0 for index, total in enumerate(totals))
