"""Logs go to standard error: JSON, or for the demo a few plain lines."""

import logging

from config.settings.environment import DEMO, one_of, read

_level = read("LOG_LEVEL", one_of(*logging.getLevelNamesMapping()), "WARNING" if DEMO else "INFO")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "webhooks.operations.logs.JsonFormatter"},
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"},
    },
    "filters": {
        "outages": {"()": "webhooks.operations.outage_log.Filter"},
        "not_each_job": {
            "()": "django.utils.log.CallbackFilter",
            "callback": lambda record: "Sending due task" not in str(record.msg),
        },
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "plain" if DEMO else "json",
            "filters": ["outages"],
        },
    },
    "root": {"handlers": ["stderr"], "level": _level},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR" if DEMO else "WARNING"},
        # Below this level Celery logs each task's arguments, which are payment data.
        "celery": {"level": "WARNING"},
        "kombu": {"level": "WARNING"},
        "axes": {"level": "WARNING"},
        # Below this level Authlib logs each sign-in's PKCE verifier.
        "authlib": {"level": "WARNING"},
        # Each entry of the audit log is a line. Outside the demo, LOG_LEVEL cannot hide it.
        "audit": {"level": _level if DEMO else "INFO"},
        # These two say when a process is ready.
        "celery.apps.worker": {"level": "WARNING" if DEMO else "INFO"},
        "celery.beat": {"level": "WARNING" if DEMO else "INFO", "filters": ["not_each_job"]},
    },
}
