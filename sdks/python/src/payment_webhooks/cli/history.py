"""`events` and `deliveries`: what was published, and what became of it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar, get_args

import click

from payment_webhooks.cli import inputs, output
from payment_webhooks.cli.output import json_option
from payment_webhooks.client import types

Command = TypeVar("Command", bound=Callable[..., None])


class Records(click.Group):
    """Lists when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def _period(command: Command) -> Command:
    for option in (
        json_option,
        click.option(
            "--limit", type=click.IntRange(1, 10**9), default=20, metavar="N", help="Default: 20."
        ),
        click.option("--until", type=inputs.time, help="A bare date includes that day."),
        click.option("--since", type=inputs.time, help=f"{inputs.TIME_HELP}."),
    ):
        command = option(command)
    return command


def _show(rows: Iterator[Mapping[str, Any]], limit: int, as_json: bool, **columns: str) -> None:
    found = list(islice(rows, limit + 1))
    if as_json:
        output.show_json(found[:limit])
    elif found:
        output.table(found[:limit], **columns)
    else:
        output.note("None found.")
    if len(found) > limit:
        output.note(f"These are the newest {limit:,}. Raise --limit for more.")


@click.group(cls=Records)
def events() -> None:
    """See what was published for you."""


@events.command("list")
@click.option("--type")
@click.option("--payment-id")
@click.option("--order-id")
@click.option("--subject")
@click.option("--external-id", help="Its id in an earlier system.")
@_period
def list_events(limit: int, as_json: bool, **filters: Any) -> None:
    """List events, newest first."""
    rows = (
        {**event, "type": f"{event['type']} (withdrawn)"}
        if event["withdrawn_at"] and not as_json
        else event
        for event in inputs.connect().list_events(**filters)
    )
    columns = {"accepted_at": "accepted", "payment_id": "payment", "order_id": "order"}
    _show(rows, limit, as_json, id="id", type="type", **columns)


@events.command("show")
@click.argument("event_id", type=inputs.uuid)
@json_option
def show_event(event_id: str, as_json: bool) -> None:
    """Show an event's payload."""
    event = inputs.connect().get_event(event_id)
    output.show_json(event if as_json else event["payload"])
    if event["withdrawn_at"]:
        output.note("The platform published this event by mistake, and has withdrawn it.")


@events.command("types")
@json_option
def list_types(as_json: bool) -> None:
    """List the types of event."""
    known = list(inputs.connect().list_event_types())
    if as_json:
        output.show_json(known)
        return
    rows = [{**one, "versions": [each["version"] for each in one["versions"]]} for one in known]
    output.table(rows, type="type", versions="versions", description="description")


@click.group(cls=Records)
def deliveries() -> None:
    """See what was sent, and what your endpoints answered."""


@deliveries.command("list")
@click.option("--status", type=click.Choice(get_args(types.DeliveryStatus), case_sensitive=False))
@click.option("--event", "event_id", type=inputs.uuid, metavar="ID")
@click.option("--endpoint", metavar="ID")
@_period
def list_deliveries(endpoint: str | None, limit: int, as_json: bool, **filters: Any) -> None:
    """List deliveries, newest first."""
    client = inputs.connect()
    if endpoint is not None:
        try:
            # A deleted endpoint keeps its log, but only its whole id still names it.
            filters["endpoint_id"] = inputs.uuid(endpoint)
        except ValueError:
            filters["endpoint_id"] = inputs.endpoint(client, endpoint)["id"]
    rows: Iterator[Mapping[str, Any]] = client.list_deliveries(**filters)
    if not as_json:
        rows = ({**row, "endpoint_id": row["endpoint_id"][:8]} for row in rows)
    columns = {"created_at": "created", "event_id": "event", "endpoint_id": "endpoint"}
    columns["event_merchant_id"] = "merchant"
    _show(rows, limit, as_json, id="id", status="status", attempt_count="tries", **columns)


@deliveries.command("show")
@click.argument("delivery_id", type=inputs.uuid)
@json_option
def show_delivery(delivery_id: str, as_json: bool) -> None:
    """Show a delivery, with each attempt."""
    delivery = inputs.connect().get_delivery(delivery_id)
    if as_json:
        output.show_json(delivery)
        return
    output.facts(delivery, "payload", "attempts")
    output.say()
    output.show_json(delivery["payload"])
    output.say()
    for attempt in delivery["attempts"]:
        output.attempt(attempt)
