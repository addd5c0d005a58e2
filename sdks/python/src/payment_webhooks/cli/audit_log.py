"""`audit-log`: who changed or saw what. It needs a platform key."""

import os
import time
from pathlib import Path
from typing import Any, get_args

import click

from payment_webhooks.cli import inputs, output
from payment_webhooks.cli.output import Exit, Stop
from payment_webhooks.client import PlatformClient, types

# How long `--follow` waits once it has caught up.
POLL_SECONDS = 2


@click.command("audit-log")
@click.option("--action", help="Such as payload.read or replay. Put commas between several.")
@click.option("--actor", help="A person's whole name, or a key's name or id.")
@click.option("--actor-kind", type=click.Choice(get_args(types.ActorKind), case_sensitive=False))
@click.option("--target", metavar="ID", help="The record's whole id.")
@click.option("--merchant", "merchant_id", metavar="ID")
@click.option("--event", "event_id", type=inputs.uuid, metavar="ID", help="Includes who saw it.")
@click.option("--since", type=inputs.time, help=f"{inputs.TIME_HELP}.")
@click.option("--until", type=inputs.time, help="A bare date includes that day.")
@click.option(
    "--cursor-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Go on from the cursor in this file, and keep it up to date.",
)
@click.option("--follow", is_flag=True, help="Keep waiting for new entries.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option("--csv", "as_csv", is_flag=True, help="Download CSV, newest first.")
def audit_log(
    cursor_file: Path | None, follow: bool, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """Read the audit log, oldest first, with a platform key."""
    if as_csv and (cursor_file or follow or as_json):
        raise Stop("--csv cannot go with --cursor-file, --follow or --json.", Exit.USAGE)
    client = click.get_current_context().with_resource(PlatformClient())
    if as_csv:
        click.echo(client.export_audit_log(**filters).encode(), nl=False)
        return
    cursor = _stored_cursor(cursor_file) if cursor_file else None
    while True:
        page = client.read_audit_log(cursor, **filters)
        for entry in page["results"]:
            _show(entry, as_json)
        # Stored only once its entries are printed, so a crash can repeat some but lose none.
        if cursor_file and page["cursor"] != cursor:
            _store_cursor(cursor_file, page["cursor"])
        cursor = page["cursor"]
        if not page["next"]:
            if not follow:
                return
            time.sleep(POLL_SECONDS)


def _show(entry: types.AuditEntry, as_json: bool) -> None:
    if as_json:
        output.show_json(entry, "")
        return
    cells = entry["created_at"], entry["actor"], entry["action"], entry["target"], entry["detail"]
    output.say("  ".join(map(output.cell, cells)))


def _stored_cursor(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip() or None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Stop(f"Cannot read {path}: {error.strerror}.", Exit.USAGE) from None


def _store_cursor(path: Path, cursor: str) -> None:
    """The file is replaced in one step, so that it never holds half a cursor."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        draft.write_text(f"{cursor}\n")
        draft.replace(path)
    except OSError as error:
        raise Stop(f"Cannot write {path}: {error.strerror}.", Exit.USAGE) from None
