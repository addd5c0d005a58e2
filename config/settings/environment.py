"""Reading variables, with errors that name the one that is wrong."""

import os
from collections.abc import Callable
from typing import TypeVar

import environ
from django.core.exceptions import ImproperlyConfigured

Value = TypeVar("Value")


def read(name: str, parse: Callable[[str], Value], default: str = "") -> Value:
    try:
        return parse(os.environ.get(name, "").strip() or default)
    except (ValueError, KeyError) as error:
        raise ImproperlyConfigured(f"{name} is not valid: {error}") from None


def each(parse: Callable[[str], Value]) -> Callable[[str], list[Value]]:
    return lambda text: [parse(item.strip()) for item in text.split(",") if item.strip()]


def server_url(parse: Callable[[str], Value], example: str) -> Callable[[str], Value]:
    """A URL parser's own message can quote part of the password, so it is replaced."""

    def quietly(text: str) -> Value:
        try:
            return parse(text)
        except (ValueError, ImproperlyConfigured):
            raise ValueError(
                f"it must look like {example}, with any / ? # or @ in the password percent-encoded"
            ) from None

    return quietly


def one_of(*allowed: str) -> Callable[[str], str]:
    """It may be typed in any case. Only a variable with no default can be empty."""

    def parse(text: str) -> str:
        for choice in ("", *allowed):
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"it must be {' or '.join(allowed)}")

    return parse


def flag(text: str) -> bool:
    return text.lower() in environ.Env.BOOLEAN_TRUE_STRINGS


def number(least: float, most: float = 1e9) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not least <= float(text) <= most:
            raise ValueError(f"{text} is not between {least:g} and {most:g}")
        return float(text)

    return parse


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(f"{text} is less than 1")
    return int(text)


# The demo makes up merchants and payments, so it never opens a real database, broker or mailbox.
DEMO = read("WEBHOOKS_DEMO", flag)
if DEMO:
    for variable in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "WEBHOOKS_ENCRYPTION_KEYS"):
        os.environ.pop(variable, None)
    for variable in list(os.environ):
        if variable.startswith(("WEBHOOKS_KEY_SERVICE", "VAULT_", "WEBHOOKS_OUTBOX_URLS")):
            del os.environ[variable]
