"""The verdicts as a table and as JSON."""

import json
import os
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.drills.receiver import ANSWER_SECONDS
from benchmarks.drills.site import Form
from benchmarks.drills.verdict import Verdict


def table(verdicts: list[Verdict]) -> str:
    rows = [_row(verdict) for verdict in verdicts]
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return text + "".join(
        f"\n\nIn the upgrade, a call waited {each.call} s at most and a task {each.task} s. "
        f"Sending paused for {each.pause} s."
        for verdict in verdicts
        if (each := verdict.upgrade)
    )


def _row(verdict: Verdict) -> dict[str, str]:
    resumed = verdict.resumed_seconds
    return {
        "drill": verdict.drill,
        "outage": f"{verdict.outage_seconds:.0f} s",
        "accepted": str(verdict.accepted),
        "lost": str(verdict.lost),
        "twice/in flight": f"{verdict.duplicates}/{verdict.in_flight}",
        "blamed": str(verdict.failed_attempts),
        "resumed": "never" if resumed is None else f"{resumed} s",
        "caught up": f"{verdict.caught_up_seconds} s",
        "publishing": (
            f"{', '.join(verdict.answers_during_outage)} in {verdict.slowest_answer_seconds} s"
        ),
        "result": "FAILED" if verdict.broken else "ok",
    }


def write_json(path: Path, form: Form, verdicts: list[Verdict]) -> None:
    document = {
        "measured_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "cores": os.cpu_count(),
        "form": asdict(form),
        "events_per_second": 2 * (form.singles + form.batch),
        "receiver_answer_seconds": ANSWER_SECONDS,
        "drills": [asdict(verdict) for verdict in verdicts],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2) + "\n")
