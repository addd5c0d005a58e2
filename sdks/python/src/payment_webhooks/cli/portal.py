"""`pwh portal-link`, for the platform's own staff and scripts."""

import click

from payment_webhooks.cli import output
from payment_webhooks.cli.output import json_option
from payment_webhooks.client import PlatformClient


@click.command("portal-link")
@click.argument("merchant")
@click.option("--user", help="Who will open it, for the audit log.")
@click.option("--read-only", is_flag=True, help="Its session can change nothing.")
@click.option("--return-url", help="Where the portal's Back link leads.")
@json_option
def portal_link(
    merchant: str, user: str | None, read_only: bool, return_url: str | None, as_json: bool
) -> None:
    """Make a link to a merchant's portal. It needs a platform key."""
    with PlatformClient() as platform:
        link = platform.create_portal_link(
            merchant, user=user, read_only=read_only, return_url=return_url
        )
    if as_json:
        output.show_json(link)
    else:
        output.say(link["url"])
