from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from merchants import audit
from webhooks.catalogue import syncing


class Command(BaseCommand):
    help = "Make the catalogue match a folder of JSON files, each one version of an event type."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="DIR", type=Path)
        for flag, meaning in {
            "--check": "show the difference and change nothing; fail on a breaking one",
            "--replace": "allow any change to a live version that was never published",
            "--prune": "delete the versions that have no file and were never published",
        }.items():
            parser.add_argument(flag, action="store_true", help=meaning)

    def handle(self, *args: str, folder: Path, **options: Any) -> None:
        flags = {name: options[name] for name in ("check", "replace", "prune")}
        report = syncing.sync(audit.COMMAND_LINE, folder, **flags)
        for line in report.changes:
            self.stdout.write(line)
        if report.other_files:
            self.stdout.write(
                f"Not read, since not .json: {', '.join(map(str, report.other_files))}"
            )
        if report.without_file:
            self.stdout.write(f"Left, although it has no file: {', '.join(report.without_file)}")
        if report.refusals:
            raise CommandError("\n".join(["Nothing was changed.", *report.refusals]))
        if not report.changes:
            self.stdout.write("The catalogue already matches.")
        else:
            self.stdout.write("Nothing was changed." if options["check"] else "Applied.")
