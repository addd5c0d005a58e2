import sys
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.core.management.commands import migrate

from merchants import audit
from webhooks.adoption import copies, public_url
from webhooks.contract.refusals import Conflict, Invalid, Refusal

_WARNING = (
    "This disables every endpoint and provider for good, erases their secrets, revokes every key "
    "and cancels all that waits. It cannot be undone."
)


class Command(BaseCommand):
    help = "Tie the database to this WEBHOOKS_PUBLIC_URL, after a move or as a copy."

    def add_arguments(self, parser: CommandParser) -> None:
        way = parser.add_mutually_exclusive_group(required=True)
        way.add_argument(
            "--moved", action="store_true", help="the service has a new address; keep sending"
        )
        way.add_argument(
            "--copy", action="store_true", help="this is a copy; cut it off from everyone real"
        )
        parser.add_argument(
            "--from",
            dest="original",
            metavar="URL",
            help="the URL that the database remembers, which --copy otherwise asks for",
        )

    def handle(self, *args: str, moved: bool, original: str | None, **options: Any) -> None:
        try:
            remembered = public_url.remembered()
            if moved:
                self._move(remembered, original)
            else:
                self._copy(remembered, original)
        except Refusal as refusal:
            raise CommandError(f"{refusal} Nothing was changed.") from None

    def _move(self, remembered: str, typed: str | None) -> None:
        if typed is not None:
            _check_original(typed, remembered)
        if not remembered:
            self.stdout.write("The database remembers no URL, so `release` will take this one.")
        elif remembered == public_url.configured():
            self.stdout.write(f"The database already belongs to {remembered}.")
        else:
            public_url.move(audit.COMMAND_LINE)
            self.stdout.write(f"The database has moved from {remembered} to {_our_url()}.")

    def _copy(self, remembered: str, typed: str | None) -> None:
        if typed is None:
            typed = self._ask(remembered)
        original = _check_original(typed, remembered)
        if original and original == public_url.configured():
            raise Conflict(
                f"WEBHOOKS_PUBLIC_URL is {original} too, so these look like the original's "
                "settings. Give the copy a URL of its own. If this is a copy that `release` has "
                "already tied to that URL, run this once with WEBHOOKS_PUBLIC_URL unset."
            )
        self.stdout.write(f"Watching for {copies.WATCH_SECONDS} s that no process runs on it.")
        copies.check_unused()
        # A backup may be older than this code. Our own `migrate` would still refuse it.
        call_command(migrate.Command(), interactive=False, verbosity=0)
        for name, count in copies.adopt(audit.COMMAND_LINE, original).items():
            self.stdout.write(f"{count:>11,}  {name.replace('_', ' ')}")
        self.stdout.write(f"The database is now a copy under {_our_url()}.")

    def _ask(self, remembered: str) -> str:
        if not remembered and not sys.stdin.isatty():
            return ""
        self.stdout.write(_WARNING)
        try:
            typed = input(f"To go on, type {remembered or 'the URL of the original'}: ")
        except EOFError:
            typed = ""
        if not typed.strip():
            raise Invalid("No URL was typed. In a script, give it with --from URL.")
        return typed


def _check_original(typed: str, remembered: str) -> str:
    try:
        original = public_url.normalised(typed)
    except ValueError:
        raise Invalid(f"{typed!r} is not a URL.") from None
    if remembered and original != remembered:
        raise Invalid(f"This database belongs to {remembered}, and not to {original!r}.")
    return original


def _our_url() -> str:
    return public_url.configured() or "no public URL"
