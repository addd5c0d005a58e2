from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from webhooks.contract.refusals import Refusal
from webhooks.processes.kubernetes import cluster, hooks

# The chart's jobs are not tried again after this exit status.
REFUSED = 3


class Command(BaseCommand):
    help = "Run by the Helm chart's jobs, before and after the processes are replaced."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("step", choices=[hooks.RELEASE, hooks.RESUME])
        parser.add_argument("--release", required=True, help="the name of the Helm release")
        parser.add_argument("--dispatchers", required=True, type=int, help="how many pods to run")

    def handle(self, *args: str, step: str, release: str, dispatchers: int, **options: Any) -> None:
        if not cluster.ACCOUNT.exists():
            raise CommandError("This runs only in a pod that has a service account's token.")
        try:
            if step == hooks.RELEASE:
                hooks.release(cluster.Cluster(release), self.stdout.write)
            else:
                hooks.resume(cluster.Cluster(release), dispatchers, self.stdout.write)
        except Refusal as refusal:
            raise CommandError(refusal, returncode=REFUSED) from None
