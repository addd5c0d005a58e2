import sys
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from merchants import audit
from webhooks.contract.refusals import Refusal
from webhooks.endpoints import import_probe, importing, spreadsheet
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.processes import raise_open_file_limit
from webhooks.support.wording import counted
from webhooks.transport import handshakes

# How often a probe's progress is shown on a terminal.
PROGRESS_SECONDS = 0.1
# How often it is shown when it goes to a log.
LOGGED_PROGRESS_SECONDS = 5


class Command(BaseCommand):
    help = (
        "Create merchants and endpoints from a CSV file with the columns merchant, name, email, "
        "url and secret, and optionally events, profile, enabled or disabled, mode, headers and "
        "tls_1_2_until."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="check it, and store nothing")
        parser.add_argument(
            "--probe",
            action="store_true",
            help="make a TLS handshake with each endpoint, send no request, and count a row whose "
            "endpoint is not reached as bad",
        )
        parser.add_argument(
            "--profile", default="", help="the compatibility profile of rows that name none"
        )
        parser.add_argument(
            "--allow-shared-secrets",
            action="store_true",
            help="accept a secret that two merchants have, although either can forge to the other",
        )

    def handle(self, *args: str, file: Path, dry_run: bool, **options: Any) -> None:
        try:
            sheet = spreadsheet.read(file.read_bytes())
            plan = importing.plan(
                audit.COMMAND_LINE,
                tqdm(sheet.rows, unit=" rows", disable=None),
                options["profile"],
                allow_shared=options["allow_shared_secrets"],
            )
            probe = _probe(plan) if options["probe"] else None
            if not dry_run:
                importing.apply(audit.COMMAND_LINE, plan)
        except (OSError, Refusal, KeyUnavailable) as error:
            raise CommandError(f"Nothing was imported. {error}") from None
        if sheet.ignored_columns:
            self.stdout.write(f"Ignored columns: {', '.join(sheet.ignored_columns)}")
        for line, remark in sorted((plan.remarks | plan.refused).items()):
            self.stdout.write(f"Line {line}: {remark}")
        if probe:
            self.stdout.write(f"Reached {probe.reached:,} of {counted(probe.tried, 'endpoint')}.")
        if plan.merged:
            self.stdout.write(f"Merged {counted(plan.merged, 'row')} with others of the same URL.")
        self.stdout.write(
            f"{'Would create' if dry_run else 'Created'} "
            f"{counted(len(plan.merchants), 'merchant')} and "
            f"{counted(len(plan.drafts), 'endpoint')}. Already there: {plan.unchanged:,}."
        )
        if plan.refused:
            raise CommandError(f"{counted(len(plan.refused), 'row')} could not be imported.")
        if probe and probe.failing:
            raise CommandError(f"{counted(probe.failing, 'endpoint')} could not be reached.")


def _probe(plan: importing.Plan) -> import_probe.Result:
    # A host with an IPv4 and an IPv6 address can take two sockets at once.
    raise_open_file_limit(3 * handshakes.AT_ONCE)
    entries = import_probe.to_try(plan)
    gap = PROGRESS_SECONDS if sys.stderr.isatty() else LOGGED_PROGRESS_SECONDS
    with tqdm(desc="Probing", total=len(entries), mininterval=gap, miniters=1) as progress:
        return import_probe.run(plan, entries, progress.update)
