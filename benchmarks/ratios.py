"""The Markdown table of each figure beside another checkout's, from a run with `--against`."""

from collections.abc import Iterator
from typing import Any

from benchmarks.results import Results


def table(results: Results) -> str:
    rows = [row for name, run in results.items() if "against" in run for row in _rows(name, run)]
    head = [("Scenario", "Figure", "Against", "This checkout", "Ratio"), ("---",) * 5]
    return "\n".join(f"| {' | '.join(row)} |" for row in head + rows) if rows else ""


def _rows(scenario: str, run: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    name = f"`{scenario}` against {run['against']['run']['commit']}"
    if "error" in run or "error" in run["against"]:
        yield name, "could not finish", "", "", ""
        return
    theirs = dict(_numbers(run["against"]))
    for figure, ours in _numbers(run):
        other = theirs.get(figure)
        if ours or other:
            ratio = f"{ours / other:.2f}" if other and ours is not None else ""
            yield name, figure, _shown(other), _shown(ours), ratio
            name = ""


def _numbers(figures: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float | None]]:
    """Nested figures get names such as `latency_ms.p50`."""
    for name, value in figures.items():
        if isinstance(value, dict) and name not in ("run", "against"):
            yield from _numbers(value, f"{prefix}{name}.")
        elif value is None or type(value) in (int, float):
            yield prefix + name, value


def _shown(value: float | None) -> str:
    return "none" if value is None else f"{value:,}"
