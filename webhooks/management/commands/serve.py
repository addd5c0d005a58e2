from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django import db
from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command

from webhooks.demo import tour
from webhooks.processes import listening, supervisor


class Command(BaseCommand):
    help = "Migrate the database, then run web, dispatcher, worker and beat until Ctrl-C."
    # `migrate` runs them.
    requires_system_checks = ()

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> Any:
        # The entry point looks for `--demo`, spelt out, to keep the demo off the real database.
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **options)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--demo",
            action="store_true",
            help="send sample payments to local receivers, with data kept apart from yours",
        )
        parser.add_argument(
            "--once",
            action="store_true",
            help="with --demo: use a free port, and exit once the sample delivery is verified",
        )

    def handle(self, *args: str, demo: bool, once: bool, **options: Any) -> None:
        if once and not demo:
            raise CommandError("--once only makes sense with --demo.")
        if demo and not settings.WEBHOOKS_DEMO:
            raise CommandError("Start the demo with `manage.py` or `payment-webhooks`.")
        supervisor.interrupt_on_stop_signals()
        if demo:
            tour.run(once=once)
        else:
            with suppress(KeyboardInterrupt):
                self._serve()

    def _serve(self) -> None:
        listening.listen(settings.HOST, settings.PORT).close()
        try:
            call_command("migrate", interactive=False, skip_checks=False)
        except db.OperationalError as error:
            raise CommandError(f"Cannot migrate the database: {str(error).strip()}") from None
        db.connection.close()
        with supervisor.Supervisor() as processes:
            processes.watch()
