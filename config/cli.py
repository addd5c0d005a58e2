"""`manage.py` and the `payment-webhooks` command."""

import gc
import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from config import __version__


def main() -> None:
    # Django would give its own version.
    if sys.argv[1:] in (["--version"], ["version"]):
        print(f"payment-webhooks {__version__}")
        return
    # Imports, migrations and batches of events all make many objects and few cycles, so frequent
    # collection finds little.
    gc.set_threshold(50_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    # Decided here because the settings open the data folder before any command parses its flags.
    if sys.argv[1:2] == ["serve"] and "--demo" in sys.argv:
        os.environ["WEBHOOKS_DEMO"] = "true"
    try:
        # Django would put a bad setting aside, and report the command as unknown.
        import_module(os.environ["DJANGO_SETTINGS_MODULE"])
        execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(f"ImproperlyConfigured: {error}")
