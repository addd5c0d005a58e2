from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from merchants import audit
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.deliveries import stops
from webhooks.models import Stop


class Command(BaseCommand):
    help = "Stop deliveries, list the stops in force, or lift one. It needs only the database."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="stop deliveries; by default, all of them")
        add.add_argument("--reason", required=True, help="for staff; merchants never see it")
        add.add_argument("--type", help="stop only this event type")
        add.add_argument("--merchant", help="stop only this merchant's events")
        actions.add_parser("list", help="list the stops in force")
        actions.add_parser("lift", help="lift a stop, and send what waited").add_argument("id")

    def handle(self, *arguments: Any, action: str, **options: Any) -> None:
        try:
            if action == "add":
                self._add(options["reason"], options["type"], options["merchant"])
            elif action == "lift":
                self._lift(options["id"])
            else:
                self._list()
        except Refusal as refusal:
            raise CommandError(refusal) from None

    def _add(self, reason: str, event_type: str | None, merchant: str | None) -> None:
        stop = stops.create(audit.COMMAND_LINE, reason, event_type, merchant)
        self.stdout.write(f"Stopped {stop.scope}. The stop's id is {stop.id}")

    def _lift(self, id: str) -> None:
        stop = stops.lift(audit.COMMAND_LINE, typed_input.uuid(id, "id"))
        others = Stop.objects.in_force().count()
        self.stdout.write(f"The stop on {stop.scope} is lifted. Stops still in force: {others}.")

    def _list(self) -> None:
        waiting = stops.waiting(Stop.objects.in_force().order_by("created_at"))
        for stop, count in waiting.items():
            self.stdout.write(
                f"{stop.id}  {stop.scope}: {count} waiting\n"
                f"  By {stop.created_by} at {stop.created_at:%Y-%m-%d %H:%M:%S} UTC: {stop.reason}"
            )
        if not waiting:
            self.stdout.write("No stop is in force.")
