"""Arguments as people type them."""

import os
import re
from datetime import UTC, datetime, timedelta
from uuid import UUID

import click
import requests

from payment_webhooks.cli.output import Exit, Stop
from payment_webhooks.client import MerchantClient, PlatformClient, types

_SPAN = re.compile(
    r"(\d{1,6}) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?: ago)?"
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
TIME_HELP = "2h, 3d, 2026-04-17 or 2026-04-17T09:00Z; UTC unless it has an offset"


def connect() -> MerchantClient:
    context = click.get_current_context()
    if merchant := merchant_id():
        return context.with_resource(PlatformClient()).for_merchant(merchant)
    return context.with_resource(MerchantClient())


def merchant_id() -> str | None:
    """The merchant for which a platform key acts."""
    typed: str | None = click.get_current_context().find_root().params["merchant"]
    if typed is not None and not typed.strip():
        raise Stop("The merchant's id is empty. Is its variable set?", Exit.USAGE)
    return typed and typed.strip()


def seconds(text: str) -> int:
    if text.strip().isdecimal():
        return int(text)
    if span := _SPAN.fullmatch(text.strip().lower()):
        return int(span[1]) * _SECONDS[span[2][0]]
    raise ValueError("must be a length of time, such as 0, 90m, 48h or 7d.")


def time(text: str) -> str:
    """A span is that long ago. The service reads anything else, and says what is wrong with it."""
    if not _SPAN.fullmatch(text.strip().lower()):
        return text
    ago = timedelta(seconds=seconds(text))
    return (datetime.now(UTC) - min(ago, timedelta(days=36500))).isoformat()


def uuid(text: str) -> str:
    try:
        return str(UUID(text.strip().strip("\"'")))
    except ValueError:
        raise ValueError(f"{text!r} is not a whole id, which has 36 characters.") from None


def url(text: str) -> str:
    """A receiver's URL. `3000/hook` and `localhost:3000/hook` are on this machine."""
    text = re.sub(r"^:?(?=\d+(/|$))", "localhost:", text.strip())
    text = re.sub(r"^(?=(localhost|127\.0\.0\.1|\[::1\])([:/]|$))", "http://", text)
    try:
        prepared = requests.Request("POST", text).prepare().url or ""
    except requests.RequestException:
        prepared = ""
    if not prepared.startswith(("http://", "https://")):
        raise ValueError("must be a whole URL, such as http://localhost:3000/hook.")
    return prepared


def _pin(text: str) -> tuple[str, int]:
    if found := re.fullmatch(r"\s*([^\s:=]+)\s*[:=]\s*v?(\d{1,5})\s*", text):
        return found[1], int(found[2])
    raise ValueError("must name a type and its version, such as payment.captured:2.")


versions_option = click.option(
    "--version", "versions", type=_pin, multiple=True, metavar="TYPE:N", help="A payload version."
)


def listed(values: tuple[str, ...]) -> list[str]:
    """An option that may be repeated, or hold several values with commas between."""
    return [one for value in values for one in value.replace(",", " ").split()]


def secrets(given: tuple[str, ...]) -> list[str]:
    """Not trimmed, since a stray character may be the very fault that `doctor` is to find."""
    values = given or [os.environ.get("WEBHOOK_SECRETS") or os.environ.get("WEBHOOK_SECRET", "")]
    if found := [one for value in values for one in re.split(r" *, *", value) if one.strip()]:
        return found
    raise Stop(
        "Set WEBHOOK_SECRETS to your receiver's signing secret, or pass --secret.", Exit.USAGE
    )


def endpoint(client: MerchantClient, name: str | None) -> types.Endpoint:
    """The one with that URL or whose id starts so; with no name, the only one there is."""
    existing = list(client.list_endpoints())
    if not existing:
        raise Stop("You have no endpoints. Add one with: pwh endpoints add URL", Exit.REFUSED)
    if name is not None and not (name := name.strip()):
        raise Stop("The endpoint's id is empty. Is its variable set?", Exit.USAGE)
    found = [
        one
        for one in existing
        if name is None or name == one["url"] or one["id"].startswith(name.lower())
    ]
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{one['id'][:8]} ({one['url']})" for one in found or existing)
    if found:
        raise Stop(f"Say which endpoint: {choices}.", Exit.USAGE)
    raise Stop(f"You have no endpoint {name!r}, only {choices}.", Exit.REFUSED)
