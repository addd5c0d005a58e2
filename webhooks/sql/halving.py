"""Keeping one item's fault from failing the batch that it is in."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from webhooks.sql import database_errors

Item = TypeVar("Item")
Result = TypeVar("Result")


def halve_on_failure(
    items: Sequence[Item],
    work: Callable[[Sequence[Item]], list[Result]],
    at_fault: Callable[[Item, Exception], list[Result]],
    raises: Callable[[Exception], bool] = database_errors.is_temporary,
) -> list[Result]:
    """Do `work`, which is all or nothing, on smaller and smaller parts until it succeeds.

    An item that fails alone goes to `at_fault`. An error for which `raises` is true is not any
    item's fault, and is raised. By default that is a database fault that will pass.
    """
    try:
        return work(items)
    except Exception as error:
        if raises(error):
            raise
        if len(items) == 1:
            return at_fault(items[0], error)
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return [result for half in halves for result in halve_on_failure(half, work, at_fault, raises)]
