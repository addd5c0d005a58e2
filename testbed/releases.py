"""The code of earlier releases, for running it on the same database as today's."""

import io
import subprocess
import tarfile
from pathlib import Path
from typing import Any

from testbed.programs import MissingProgramError
from testbed.stack import CHECKOUT

# The commit of each release.
FORMAT_1, FORMAT_2 = "2932a91", "c5afdd5"
# The one whose processes must go on working beside today's.
LAST_RELEASE = FORMAT_2


def check_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(
        ["git", "archive", commit], cwd=CHECKOUT, capture_output=True, check=False
    )
    if archive.returncode:
        raise MissingProgramError(f"The commit {commit} is missing. Run: git fetch --unshallow")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


def without_additions(new: Any, old: Any) -> Any:
    """Today's JSON answer, less the fields that the earlier release's answer lacks."""
    if isinstance(old, dict):
        return {name: without_additions(new[name], value) for name, value in old.items()}
    if isinstance(old, list):
        return [without_additions(*pair) for pair in zip(new, old, strict=True)]
    return new
