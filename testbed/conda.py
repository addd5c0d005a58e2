"""Chosen versions of programs, which micromamba fetches from conda-forge on first use."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from testbed.programs import MissingProgramError

# Started by root, PostgreSQL runs as `nobody`, who cannot read root's home.
_CACHE = (Path("/opt") if os.geteuid() == 0 else Path.home() / ".cache") / "webhooks-testbed"


def fetch(*packages: str) -> Path:
    """Return the folder that holds the programs of `packages`, each like `postgresql=18`."""
    prefix = _CACHE / "+".join(packages).replace("=", "-")
    complete = prefix / ".complete"
    _CACHE.mkdir(parents=True, exist_ok=True)
    # Several pytest processes may want it at once.
    with Path(f"{prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            _create(prefix, packages)
            complete.touch()
    return prefix / "bin"


def sqlite_preload(package: str) -> str:
    """The LD_PRELOAD with which Python uses `package`, like `sqlite=3.35` or `libsqlite=3.54`.

    Old builds lack `sqlite3_serialize`, without which Python's module does not load. A second,
    newer library supplies it, and nothing here calls it.
    """
    folders = (fetch(package), fetch("libsqlite=3"))
    return " ".join(str(folder.parent / "lib" / "libsqlite3.so.0") for folder in folders)


def _create(prefix: Path, packages: tuple[str, ...]) -> None:
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise MissingProgramError(f"Install micromamba, which fetches {' and '.join(packages)}.")
    shutil.rmtree(prefix, ignore_errors=True)
    options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    subprocess.run([micromamba, "create", *options, f"--prefix={prefix}", *packages], check=True)
