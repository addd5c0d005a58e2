from argparse import ArgumentParser
from typing import Any

from django import db
from django.core.management import BaseCommand, CommandError
from django.utils.module_loading import import_string

from webhooks.operations import logs, outage_log, redis_client
from webhooks.processes import own_database, supervisor
from webhooks.reporting import heartbeats

# Imported only when they are run, so that no process holds another's libraries in memory.
_RUN = {
    "web": "web.run",
    "dispatcher": "dispatchers.run",
    "worker": "workers.run_worker",
    "beat": "beat.run",
    "kafka": "kafka.run",
    "outbox": "outbox.run",
}


class Command(BaseCommand):
    help = "Run one of the service's processes, as the Procfile does."
    # The release step has run them.
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", choices=list(_RUN))
        parser.add_argument(
            "--supervised",
            action="store_true",
            help="stop when standard input closes, so as not to outlive `serve`",
        )

    def handle(self, *args: str, name: str, supervised: bool, **options: Any) -> None:
        if supervised:
            supervisor.stop_when_orphaned()
        logs.capture_the_rest()
        outage_log.turn_on()
        # A certificate can be put right while we run, and sending goes on without Redis meanwhile.
        if (fault := redis_client.why_unusable()) and fault != redis_client.UNTRUSTED:
            raise CommandError(fault)
        own_database.require()
        try:
            import_string(f"webhooks.processes.{_RUN[name]}")()
        finally:
            db.close_old_connections()
            heartbeats.sign_off()
