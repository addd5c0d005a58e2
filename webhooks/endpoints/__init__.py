"""Registering endpoints, changing their options and rotating their secrets."""

from webhooks.endpoints.lifecycle import (
    changing,
    delete,
    disable,
    enable,
    enable_for_merchant,
    find,
    lock,
    log,
    update,
)
from webhooks.endpoints.registration import register

__all__ = [
    "changing",
    "delete",
    "disable",
    "enable",
    "enable_for_merchant",
    "find",
    "lock",
    "log",
    "register",
    "update",
]
