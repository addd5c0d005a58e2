"""`redeliver`, `recover` and `verify`: catching up after an outage."""

import time
from typing import Any

import click

from payment_webhooks.cli import inputs, output
from payment_webhooks.cli.output import Exit, Stop, counted, json_option
from payment_webhooks.client import MerchantClient, NotFoundError, types

POLL_SECONDS = 1


@click.command()
@click.argument("id", type=inputs.uuid)
@click.option("--endpoint", metavar="ID", help="Default: all that subscribe to the event.")
@json_option
def redeliver(id: str, endpoint: str | None, as_json: bool) -> None:
    """Send one event again.

    ID is the event's, or a delivery's to send it to that delivery's endpoint alone.
    """
    client = inputs.connect()
    endpoint_id = None if endpoint is None else inputs.endpoint(client, endpoint)["id"]
    try:
        made = client.redeliver_event(id, endpoint_id=endpoint_id)
    except NotFoundError:
        try:
            delivery = client.get_delivery(id)
        except NotFoundError:
            raise Stop(f"There is no event or delivery {id}.", Exit.REFUSED) from None
        endpoint_id = endpoint_id or delivery["endpoint_id"]
        made = client.redeliver_event(delivery["event_id"], endpoint_id=endpoint_id)
    if as_json:
        output.show_json(made)
    else:
        for delivery_id in made["delivery_ids"]:
            output.say(f"Queued. Follow it with: pwh deliveries show {delivery_id}")
    if not made["delivery_ids"]:
        raise Stop("No endpoint subscribes to it. Name one with --endpoint.", Exit.FAILED)


@click.command()
@click.argument("endpoint", required=False)
@click.option("--since", type=inputs.time, required=True, help=f"{inputs.TIME_HELP}.")
@click.option("--until", type=inputs.time, help="A bare date includes that day.")
@click.option("--type", help="Only events of this type.")
@json_option
def recover(endpoint: str | None, as_json: bool, **scope: Any) -> None:
    """Send an endpoint everything that it missed.

    What is delivered or still on its way is left alone, so running it twice adds nothing.
    """
    client = inputs.connect()
    chosen = inputs.endpoint(client, endpoint)
    made = client.recover_endpoint(chosen["id"], **scope)
    if "job" in made:
        job = _wait_for(client, made["job"])
        made = {"deliveries": job["deliveries"], "job": job}
        if job["withdrawn"]:
            made["withdrawn"] = job["withdrawn"]
    if as_json:
        output.show_json(made)
    else:
        queued = counted(made["deliveries"], "delivery", "deliveries")
        output.say(f"Queued {queued} to {chosen['url']}")
        if withdrawn := made.get("withdrawn"):
            output.note(f"Skipped {counted(withdrawn, 'event')} that the platform has withdrawn.")
        if made["deliveries"] and chosen["status"] != "ACTIVE":
            output.note(f"They are held while the endpoint is {chosen['status']}.")
    if "job" in made and made["job"]["status"] != "FINISHED":
        reason = made["job"]["error"] or "Support stopped it."
        raise Stop(f"The recovery did not finish. {reason}", Exit.FAILED)


def _wait_for(client: MerchantClient, job: types.Job) -> types.Job:
    output.note(f"This is a large recovery, so job {job['id']} does it. It goes on if you leave.")
    while not job["finished_at"]:
        time.sleep(POLL_SECONDS)
        job = client.get_job(job["id"])
    return job


@click.command()
@click.argument("endpoint", required=False)
@json_option
def verify(endpoint: str | None, as_json: bool) -> None:
    """Ping an endpoint, and end its pause or suspension."""
    client = inputs.connect()
    existing = [] if endpoint is not None else list(client.list_endpoints())
    failing = [e for e in existing if e["suspended_at"]] or [
        e for e in existing if e["paused_since"]
    ]
    id = (failing[0] if len(failing) == 1 else inputs.endpoint(client, endpoint))["id"]
    result = client.verify_endpoint(id)
    if as_json:
        output.show_json(result)
    else:
        output.attempt(result["attempt"])
        output.say(f"The endpoint is {result['status']}.")
        if result["released"]:
            output.say(f"Sending {counted(result['released'], 'held event')}, oldest first.")
        if result["ok"] and result["status"] == "DISABLED":
            output.say(f"To get events again: pwh endpoints enable {id[:8]}")
        if result["ok"] and result["dead"]:
            command = f"pwh recover {id[:8]} --since {result['dead_since']}"
            output.say(f"We gave up on {counted(result['dead'], 'event')}. To resend: {command}")
    output.exit_unless(result["ok"])
