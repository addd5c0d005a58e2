"""One JSON object for each log record, with ids but no payload, secret or URL query.

Our own messages are written with that in mind. Other people's are not: an exception quotes the
value that it choked on, PostgreSQL the failing row, and Celery the whole message. So what might
quote data is left out unless it is known to be safe.
"""

import json
import logging
import re
import sys
import threading
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

import kombu.exceptions
import redis
from django import db
from django.core.exceptions import DisallowedHost, ImproperlyConfigured

from webhooks.keys.unavailable import KeyUnavailable

HIDDEN = "[hidden]"

# Errors whose first line is about our own servers and settings.
_QUOTABLE = (
    db.OperationalError,
    db.InterfaceError,
    redis.ConnectionError,
    redis.TimeoutError,
    kombu.exceptions.OperationalError,
    DisallowedHost,
    ImproperlyConfigured,
    KeyUnavailable,
)
_CELERY_QUOTES_NO_DATA = ("celery.apps.", "celery.beat")
_READ_ONLY = "25006"
_CELERY_TASK_FIELDS = ("name", "id", "description")
_SENSITIVE = re.compile(
    r"""(?<=\S\?)\S+                 # a query
      | (?<=://)[^/\s]+(?=@)         # credentials in a URL
      | (?<=wh[mp]k_)\w{16,}         # an API key
      | (?<=whsec_)[\w+/=]+          # a signing secret
      | (?<=\bhv[sb]\.)[\w-]{16,}    # a Vault token
    """,
    re.VERBOSE,
)


def capture_the_rest() -> None:
    """Log what Python itself would print as plain text: warnings and uncaught exceptions."""

    def log(error: BaseException | None) -> None:
        logging.getLogger(__name__).critical("An exception was not handled", exc_info=error)

    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, frames: log(error)
    sys.unraisablehook = lambda details: log(details.exc_value)
    threading.excepthook = lambda details: log(details.exc_value)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _SENSITIVE.sub(HIDDEN, _message(record)),
            # Of `extra`, only ids: Django puts the request there, and Celery a task's arguments.
            **{name: value for name, value in vars(record).items() if name.endswith("_id")},
        }
        if audited := getattr(record, "audit", None):
            entry["audit"] = {name: _without_secrets(value) for name, value in audited.items()}
        if record.exc_info and record.exc_info[1]:
            entry["exceptions"] = _chain(record.exc_info[1])
        return json.dumps(entry, default=str)


def _without_secrets(value: object) -> object:
    return _SENSITIVE.sub(HIDDEN, value) if isinstance(value, str) else value


def _message(record: logging.LogRecord) -> str:
    strict = record.name.startswith(("celery", "kombu")) and not record.name.startswith(
        _CELERY_QUOTES_NO_DATA
    )
    template = str(_shown(record.msg, strict=False))
    try:
        if isinstance(record.args, Mapping):
            return template % {
                name: _shown(value, strict=strict and name not in _CELERY_TASK_FIELDS)
                for name, value in record.args.items()
            }
        if record.args:
            return template % tuple(_shown(value, strict=strict) for value in record.args)
    except (TypeError, ValueError, KeyError):
        pass  # Left to `logging`, a mismatch would print the arguments.
    return template


def _shown(value: object, *, strict: bool) -> object:
    if isinstance(value, BaseException):
        return _describe(value)
    return HIDDEN if strict and not isinstance(value, int | float) else value


def _describe(error: BaseException) -> str:
    if isinstance(error, _QUOTABLE) or getattr(error.__cause__, "pgcode", "") == _READ_ONLY:
        detail = str(error).strip().partition("\n")[0]
    elif isinstance(error, OSError):
        detail = error.strerror or ""
    elif diagnosis := getattr(error, "diag", None):
        detail = f"SQLSTATE {diagnosis.sqlstate} {diagnosis.constraint_name or ''}".strip()
    else:
        detail = ""
    name = type(error).__name__
    return f"{name}: {_SENSITIVE.sub(HIDDEN, detail)}" if detail else name


def _chain(error: BaseException | None) -> list[dict[str, object]]:
    """The exception and then its causes, each with its frames, innermost last."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return [
        {
            "error": _describe(each),
            "frames": [
                f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}"
                for frame, line in traceback.walk_tb(each.__traceback__)
            ],
        }
        for each in seen
    ]
