from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import Scope

MOST_DAYS = 3650


class Command(BaseCommand):
    help = "Print a new platform key. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="what the key is for, such as the service that uses it")
        parser.add_argument(
            "--scope",
            action="append",
            type=str.lower,
            choices=Scope.values,
            help="what it may do; repeat it for several (default: all)",
        )
        parser.add_argument("--days", type=int, help="let it expire after this many days")

    def handle(self, *args: str, name: str, **options: Any) -> None:
        if len(name) > 255 or not name.isprintable():
            raise CommandError("The name must be one line of at most 255 characters.")
        days, scopes = options["days"], options["scope"] or Scope.values
        if days is not None and not 1 <= days <= MOST_DAYS:
            raise CommandError(f"--days must be from 1 to {MOST_DAYS:,}.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        _, token = api_keys.issue(
            audit.COMMAND_LINE, None, name, scopes=scopes, expires_at=expires_at
        )
        self.stdout.write(token)
