"""Telling a database fault that will pass from a refusal that would be the same every time."""

from django import db

# PostgreSQL's SQLSTATE codes, or their first characters, that blame the values in a statement:
# data exceptions, violated constraints, exceeded limits, and errors that a trigger raises.
_ABOUT_THE_VALUES = ("22", "23", "54", "P0")
# Those for a lost connection, a read-only server, a lack of resources, and a shutdown.
_ABOUT_THE_SERVER = ("08", "25006", "53", "57P")


def is_temporary(error: BaseException) -> bool:
    """Whether the same write may succeed later, so that it should be kept and tried again.

    That is so when the database is away, full, read-only, busy or not yet migrated. It is not so
    when the database or its driver refuses the values, or when our own code fails on them.
    """
    if not isinstance(error, db.Error) or isinstance(error, db.DataError | db.IntegrityError):
        return False
    return not sqlstate(error).startswith(_ABOUT_THE_VALUES)


def is_outage(error: BaseException) -> bool:
    """Whether the whole server is away, full or read-only, and not just one statement refused."""
    state = sqlstate(error)
    if state:
        return state.startswith(_ABOUT_THE_SERVER)
    return isinstance(error, db.OperationalError | db.InterfaceError)


def is_blocked(error: BaseException) -> bool:
    """Whether it waited too long for a lock, or was chosen to end a deadlock."""
    return sqlstate(error) in ("55P03", "40P01")


def sqlstate(error: BaseException) -> str:
    """PostgreSQL's code for the error, or "" if it has none."""
    return getattr(error.__cause__, "pgcode", None) or ""
