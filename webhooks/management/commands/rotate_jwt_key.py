from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from merchants import audit
from webhooks.contract.refusals import Refusal
from webhooks.keys import token_rotation


class Command(BaseCommand):
    help = "Publish a new JWT key, which takes over in an hour."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--leaked", action="store_true", help="take over now, and withdraw every earlier key"
        )

    def handle(self, *arguments: Any, leaked: bool, **options: Any) -> None:
        try:
            key = token_rotation.rotate(audit.COMMAND_LINE, leaked=leaked)
        except Refusal as refusal:
            raise CommandError(refusal) from None
        self.stdout.write(f"{key.id} signs from {key.signs_from:%Y-%m-%d %H:%M} UTC.")
