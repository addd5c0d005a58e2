"""Loaded before the settings, so that no test sees a developer's own database, broker or keys."""

import atexit
import gc
import os
import shutil
import signal
import tempfile

for name in list(os.environ):
    if name.startswith(("WEBHOOKS_", "VAULT_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")):
        del os.environ[name]

os.environ["WEBHOOKS_DATA_DIR"] = tempfile.mkdtemp(prefix="webhooks-tests-")
atexit.register(shutil.rmtree, os.environ["WEBHOOKS_DATA_DIR"], ignore_errors=True)

# Imports and tests leave few cycles, and each full collection walks all that has been imported.
gc.set_threshold(50_000)

# A shell's background job ignores Ctrl-C, and would pass that on to the processes under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
