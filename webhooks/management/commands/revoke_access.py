from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import ApiKey
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.portal import visits

KINDS = ("platform-keys", "merchant-keys", "portal-sessions")


class Command(BaseCommand):
    help = "Revoke the API keys and portal sessions from before a time, as after a restore."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--before",
            required=True,
            metavar="TIME",
            help="`now`, or a time such as 2026-04-17T12:34:56Z; in UTC unless it says otherwise",
        )
        parser.add_argument(
            "--only",
            action="append",
            type=str.lower,
            choices=KINDS,
            help="revoke only this kind; repeat it for several (default: all)",
        )
        parser.add_argument("--dry-run", action="store_true", help="count them, and change nothing")

    def handle(self, *args: str, before: str, dry_run: bool, **options: Any) -> None:
        now, actor = timezone.now(), audit.COMMAND_LINE
        try:
            time = (
                now if before.strip().lower() == "now" else typed_input.moment(before, "--before")
            )
        except Refusal as refusal:
            raise CommandError(refusal) from None
        if time > now:
            raise CommandError(f"--before: is in the future. It is {now:%Y-%m-%d %H:%M:%S} UTC.")
        keys = ApiKey.objects.filter(created_at__lt=time)
        revokers = {
            "platform-keys": lambda: api_keys.revoke_all(actor, keys.filter(merchant=None)),
            "merchant-keys": lambda: api_keys.revoke_all(actor, keys.exclude(merchant=None)),
            "portal-sessions": lambda: visits.end_those_before(actor, time),
        }
        with transaction.atomic():
            counts = {kind: revokers[kind]() for kind in dict.fromkeys(options["only"] or KINDS)}
            transaction.set_rollback(dry_run)
        for kind, count in counts.items():
            self.stdout.write(f"{count:>9,}  {kind.replace('-', ' ')}")
        self.stdout.write("Nothing was changed." if dry_run else "Revoked.")
