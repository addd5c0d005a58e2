from typing import Any

from django.contrib.auth.models import User
from django.core.management import BaseCommand, CommandError, CommandParser

from merchants import audit
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.staff import second_factor


class Command(BaseCommand):
    help = "Forget a user's lost authenticator and recovery codes, and end their sessions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: str, username: str, **options: Any) -> None:
        try:
            name = User.normalize_username(typed_input.line(username, "username"))
            user = User.objects.get(username=name)
            second_factor.reset(audit.COMMAND_LINE, user)
        except User.DoesNotExist:
            raise CommandError(f"No user is called “{name}”. Capitals matter.") from None
        except Refusal as refusal:
            raise CommandError(refusal) from None
        self.stdout.write(
            f"{name} has no second factor now, and is logged out. Whoever next logs in with their "
            "password can set up a new one."
        )
