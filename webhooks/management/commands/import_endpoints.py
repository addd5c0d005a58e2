from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from merchants import audit
from webhooks.contract.refusals import Refusal
from webhooks.endpoints import importing, spreadsheet
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.support.wording import counted


class Command(BaseCommand):
    help = (
        "Create merchants and endpoints from a CSV file with the columns merchant, name, email, "
        "url and secret, and optionally events, profile, enabled or disabled, mode and headers."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="check it, and store nothing")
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
            if not dry_run:
                importing.apply(audit.COMMAND_LINE, plan)
        except (OSError, Refusal, KeyUnavailable) as error:
            raise CommandError(f"Nothing was imported. {error}") from None
        if sheet.ignored_columns:
            self.stdout.write(f"Ignored columns: {', '.join(sheet.ignored_columns)}")
        kept = dict.fromkeys(
            plan.renaming, "The merchant exists, and keeps its own name and email."
        )
        for line, remark in sorted((kept | plan.refused).items()):
            self.stdout.write(f"Line {line}: {remark}")
        if plan.merged:
            self.stdout.write(f"Merged {counted(plan.merged, 'row')} with others of the same URL.")
        self.stdout.write(
            f"{'Would create' if dry_run else 'Created'} "
            f"{counted(len(plan.merchants), 'merchant')} and "
            f"{counted(len(plan.drafts), 'endpoint')}. Already there: {plan.unchanged:,}."
        )
        if plan.refused:
            raise CommandError(f"{counted(len(plan.refused), 'row')} could not be imported.")
