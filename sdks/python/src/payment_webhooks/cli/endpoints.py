"""`endpoints`: where your events are sent."""

from typing import Any

import click

from payment_webhooks.cli import endpoint_options, inputs, output
from payment_webhooks.cli.history import Records
from payment_webhooks.cli.output import json_option
from payment_webhooks.client import PlatformClient, types

_which = click.argument("endpoint", required=False)


@click.group(cls=Records)
def endpoints() -> None:
    """Add, change and test your endpoints.

    ENDPOINT is an id, the start of one, or the endpoint's URL. Leave it out if you have only one.
    """


@endpoints.command("list")
@json_option
def list_endpoints(as_json: bool) -> None:
    """List your endpoints."""
    existing = list(inputs.connect().list_endpoints())
    if as_json:
        output.show_json(existing)
    elif existing:
        rows = [{**e, "status": "PAUSED" if e["paused_since"] else e["status"]} for e in existing]
        output.table(rows, id="id", status="status", key_id="key", events="events", url="url")
    else:
        output.note("You have no endpoints. Add one with: pwh endpoints add URL")


@endpoints.command()
@click.argument("url")
@click.option(
    "--children",
    is_flag=True,
    default=None,
    help="Also get your children's events. This cannot be changed later.",
)
@click.option("--mode", type=click.Choice(["live", "test"]), help="Default: live.")
@click.option(
    "--secret",
    type=endpoint_options.secret,
    metavar="SECRET",
    help="One that you have already. - reads standard input.",
)
@endpoint_options.settings
@json_option
def add(url: str, as_json: bool, **typed: Any) -> None:
    """Register an endpoint, and print its secret."""
    made = inputs.connect().create_endpoint(url, **endpoint_options.fields(typed))
    if as_json:
        output.show_json(made)
        return
    shown = ("id", "url", "events", "secret", "public_key")
    output.facts({name: value for name in shown if (value := dict(made)[name])})
    output.note(
        f"Store the secret: it is not shown again. Then: pwh endpoints test {made['id'][:8]}"
    )


@endpoints.command()
@_which
@json_option
def show(endpoint: str | None, as_json: bool) -> None:
    """Show an endpoint's settings."""
    _show(inputs.endpoint(inputs.connect(), endpoint), as_json)


@endpoints.command()
@_which
@click.option("--url")
@endpoint_options.settings
@endpoint_options.clear_option
@json_option
def update(endpoint: str | None, as_json: bool, **typed: Any) -> None:
    """Change an endpoint.

    --events, --filter and --header each replace what was there. Other settings stay.
    """
    if not (changes := endpoint_options.fields(typed)):
        raise click.UsageError("Say what to change, such as --url or --events.")
    client = inputs.connect()
    chosen = inputs.endpoint(client, endpoint)
    # The API replaces all of the OAuth2 settings at once, and here each has its own option.
    if changes.get("oauth") and "oauth" not in typed["clear"]:
        changes["oauth"] = {**(chosen["oauth"] or {}), **changes["oauth"]}
    _show(client.update_endpoint(chosen["id"], **changes), as_json)


@endpoints.command()
@_which
@json_option
def disable(endpoint: str | None, as_json: bool) -> None:
    """Hold its deliveries until it is enabled."""
    _update(endpoint, as_json, {"enabled": False})


@endpoints.command()
@_which
@json_option
def enable(endpoint: str | None, as_json: bool) -> None:
    """Send what was held, and carry on."""
    _update(endpoint, as_json, {"enabled": True})


@endpoints.command()
@click.argument("endpoint")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def delete(endpoint: str, yes: bool, as_json: bool) -> None:
    """Delete an endpoint, and cancel what waits for it."""
    client = inputs.connect()
    chosen = inputs.endpoint(client, endpoint)
    if not yes:
        question = f"Delete {output.plain(chosen['url'])} and cancel its waiting deliveries?"
        click.confirm(question, abort=True, err=True)
    client.delete_endpoint(chosen["id"])
    if as_json:
        output.show_json({"id": chosen["id"], "deleted": True})
    else:
        output.say(f"Deleted {chosen['id']}.")


@endpoints.command()
@_which
@click.option("--type", "event_type", default="payment.captured", show_default=True)
@click.option("--version", type=int, help="Default: the endpoint's own.")
@json_option
def test(endpoint: str | None, event_type: str, version: int | None, as_json: bool) -> None:
    """Have the service send it a sample, and show the answer."""
    client = inputs.connect()
    id = inputs.endpoint(client, endpoint)["id"]
    sample = client.test_endpoint(id, event_type, version=version)
    if as_json:
        output.show_json(sample)
    else:
        output.attempt(sample["attempt"])
    output.exit_unless(sample["ok"])


@endpoints.command("rotate-secret")
@_which
@click.option(
    "--overlap",
    type=inputs.seconds,
    metavar="SPAN",
    help="How long the old secret signs too, such as 48h. After a leak, 0.",
)
@json_option
def rotate_secret(endpoint: str | None, overlap: int | None, as_json: bool) -> None:
    """Make a new secret, and print it."""
    client = inputs.connect()
    made = client.rotate_secret(inputs.endpoint(client, endpoint)["id"], overlap_seconds=overlap)
    if as_json:
        output.show_json(made)
        return
    output.facts(made)
    output.note("Deploy the secret before the previous one expires. It is not shown again.")


@endpoints.command()
@_which
@click.option("--since", type=inputs.time, help=f"{inputs.TIME_HELP}. Default: 24h.")
@json_option
def stats(endpoint: str | None, since: str | None, as_json: bool) -> None:
    """Show its success rate, latency and backlog."""
    client = inputs.connect()
    figures = client.get_endpoint_stats(inputs.endpoint(client, endpoint)["id"], since=since)
    rate = figures["success_rate"]
    if as_json:
        output.show_json(figures)
    else:
        output.facts({**figures, "success_rate": None if rate is None else f"{rate:.2%}"})


@endpoints.command("try-filters")
@_which
@endpoint_options.filter_option
@click.option("--limit", type=int, default=20, show_default=True)
@json_option
def try_filters(
    endpoint: str | None, filters: tuple[types.Predicate, ...], limit: int, as_json: bool
) -> None:
    """See which recent events would pass. Nothing is saved."""
    client = inputs.connect()
    id = inputs.endpoint(client, endpoint)["id"]
    trial = client.try_filters(id, filters=list(filters) or None, limit=limit)
    if as_json:
        output.show_json(trial)
        return
    columns = {"type": "type", "passes": "passes", "excluded_by": "does not meet"}
    output.table(trial["results"], event_id="event", **columns)
    output.note(f"{trial['passed']} of {trial['tried']} would be sent.")


@endpoints.command("limit")
@click.argument("most", type=int, required=False)
@json_option
def endpoint_limit(most: int | None, as_json: bool) -> None:
    """Show or set how many a merchant can have. Platform only."""
    if not (merchant_id := inputs.merchant_id()):
        raise click.UsageError("This needs a platform key, and pwh --merchant ID.")
    with PlatformClient() as platform:
        if most is None:
            merchant = platform.get_merchant(merchant_id)
        else:
            merchant = platform.update_merchant(merchant_id, endpoint_limit=most)
    shown = {"id": merchant["id"], "endpoint_limit": merchant["endpoint_limit"]}
    (output.show_json if as_json else output.facts)(shown)


def _update(endpoint: str | None, as_json: bool, changes: types.EndpointChanges) -> None:
    client = inputs.connect()
    _show(client.update_endpoint(inputs.endpoint(client, endpoint)["id"], **changes), as_json)


def _show(endpoint: types.Endpoint, as_json: bool) -> None:
    if as_json:
        output.show_json(endpoint)
        return
    filters = " and ".join(map(endpoint_options.words, endpoint["filters"]))
    shown = {**endpoint, "filters": filters, "trusted_root": endpoint["trusted_root"] and "set"}
    in_order = {"id": None, "url": None, "status": None, "events": None} | shown
    output.facts({name: value for name, value in in_order.items() if value not in (None, "", [])})
    if endpoint["suspended_for"] == "no_tls_1_3":
        output.note("Its time on TLS 1.2 is over. It resumes by itself once it has TLS 1.3.")
    elif endpoint["suspended_at"]:
        output.note(f"Once it works again, end its suspension: pwh verify {endpoint['id'][:8]}")
    elif endpoint["paused_since"]:
        output.note("It keeps failing, so it is paused. It resumes by itself once it answers 2xx.")
