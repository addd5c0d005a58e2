from argparse import ArgumentParser
from typing import Any

from django import db
from django.core.management import BaseCommand, CommandError
from django.utils.module_loading import import_string

from webhooks.operations import logs, outage_log, redis_client
from webhooks.processes import healthz, own_database, supervisor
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
        parser.add_argument(
            "--healthz",
            action="store_true",
            help="answer /healthz on PORT, for a container's probes, as `web` always does",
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
        run = import_string(f"webhooks.processes.{_RUN[name]}")
        if options["healthz"] and name != "web":
            healthz.serve_in_background()
        try:
            run()
        finally:
            db.close_old_connections()
            heartbeats.sign_off()
