"""Telling a database fault that will pass from a refusal that would be the same every time."""

from django import db

# PostgreSQL's SQLSTATE codes, or their first characters, that blame the values in a statement:
# data exceptions, violated constraints, exceeded limits, and errors that a trigger raises.
_ABOUT_THE_VALUES = ("22", "23", "54", "P0")


def is_temporary(error: BaseException) -> bool:
    """Whether the same write may succeed later, so that it should be kept and tried again.

    That is so when the database is away, full, read-only, busy or not yet migrated. It is not so
    when the database or its driver refuses the values, or when our own code fails on them.
    """
    if not isinstance(error, db.Error) or isinstance(error, db.DataError | db.IntegrityError):
        return False
    return not sqlstate(error).startswith(_ABOUT_THE_VALUES)


def sqlstate(error: BaseException) -> str:
    """PostgreSQL's code for the error, or "" if it has none."""
    return getattr(error.__cause__, "pgcode", None) or ""
