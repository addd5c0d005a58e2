from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate

from webhooks.adoption import public_url
from webhooks.contract.refusals import Conflict


class Command(migrate.Command):
    """The `release` step: Django's command, kept off another installation's database."""

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            public_url.check(public_url.remembered())
        except Conflict as refusal:
            raise CommandError(refusal) from None
        super().handle(*args, **options)
        # With any of these it has only looked, or may have stopped short of the newest schema.
        if not any(options[name] for name in ("plan", "check_unapplied", "prune", "app_label")):
            public_url.remember()
