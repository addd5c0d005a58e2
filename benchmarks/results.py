"""The JSON file of results. Each run replaces the scenarios that it ran and keeps the others."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from benchmarks.lab import POSTGRES_SETTINGS, Lab
from testbed.postgres import query

Results = dict[str, dict[str, Any]]


def read(path: Path) -> Results:
    return json.loads(path.read_text()) if path.exists() else {}


def save(path: Path, scenario: str, figures: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(read(path) | {scenario: figures}, indent=1) + "\n")


def describe_run(lab: Lab) -> dict[str, Any]:
    shown = ["server_version", "fsync", "synchronous_commit", *POSTGRES_SETTINGS]
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"],
        cwd=lab.checkout,
        capture_output=True,
        text=True,
        check=False,
    )
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": commit.stdout.strip(),
        "changed_options": lab.options.changed(),
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "machine": platform.machine(),
        "python": platform.python_version(),
        "postgresql": {name: query(lab.postgres.url(), f"SHOW {name}")[0][0] for name in shown},
    }
