from itertools import chain
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from tqdm import tqdm

from merchants import audit
from webhooks import formats
from webhooks.contract.refusals import Refusal
from webhooks.keys import reencryption, ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.operations import history_encryption

PROBLEMS_SHOWN = 20


class Command(BaseCommand):
    help = (
        "Re-encrypt every secret under the key that now seals: the first of "
        "WEBHOOKS_ENCRYPTION_KEYS, or the newest version of Vault's Transit key. "
        "Sending continues. If it is stopped, run it again."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        modes = parser.add_mutually_exclusive_group()
        modes.add_argument(
            "--status", action="store_true", help="count secrets by their key, and change nothing"
        )
        modes.add_argument(
            "--history",
            action="store_true",
            help="also encrypt the payloads and answers that were stored before format 3",
        )

    def handle(
        self, *args: Any, status: bool, history: bool, verbosity: int, **options: Any
    ) -> None:
        if status:
            self._show_status()
            return
        try:
            if history:
                formats.require_newest("Encrypting the history")
            self._reencrypt(quiet=not verbosity)
            self._encrypt_plain_rows(history=history, quiet=not verbosity)
        except (KeyUnavailable, Refusal) as error:
            raise CommandError(f"{error} Nothing is lost: run this again to go on.") from None
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run this again to go on.", returncode=130) from None

    def _show_status(self) -> None:
        count_by_key = reencryption.count_by_key()
        for (label, holds), count in sorted(count_by_key.items()):
            self.stdout.write(f"{count:>9,}  {holds:<32}{ring.describe(label)}")
        if not count_by_key:
            self.stdout.write("There are no secrets yet.")

    def _reencrypt(self, *, quiet: bool) -> None:
        label = reencryption.prepare()
        key, moved, problems = ring.describe(label), 0, []
        steps, total = reencryption.move_all(label), reencryption.remaining(label)
        self.stderr.ending, self.stderr.style_func = "", None
        try:
            for step in tqdm(
                steps, total=total, unit=" secrets", file=self.stderr, disable=quiet or not total
            ):
                moved += step.moved
                if step.problem:
                    problems.append(step.problem)
        finally:
            if moved:
                audit.record(audit.COMMAND_LINE, "secrets.reencrypted", label, None, count=moved)
        reencryption.retire_unused_data_keys(label)
        self.stdout.write(f"Re-encrypted {moved:,} under {key}.")
        if problems:
            shown = "\n".join(problems[:PROBLEMS_SHOWN])
            raise CommandError(
                f"{len(problems):,} could not be opened, and are as before:\n{shown}"
            )
        if left := reencryption.remaining(label):
            raise CommandError(
                f"{left:,} were sealed under another key meanwhile. Give every process these "
                "settings, then run this again."
            )
        self.stdout.write("No secret needs any other key.")

    def _encrypt_plain_rows(self, *, history: bool, quiet: bool) -> None:
        steps = chain(
            history_encryption.endpoints(), history_encryption.history() if history else ()
        )
        count = 0
        try:
            with tqdm(unit=" rows", file=self.stderr, disable=quiet or not history) as progress:
                for changed in steps:
                    count += changed
                    progress.update(changed)
        finally:
            if count:
                audit.record(audit.COMMAND_LINE, "history.encrypted", "database", None, count=count)
        if count or history:
            self.stdout.write(f"Encrypted {count:,} rows from before format 3.")
