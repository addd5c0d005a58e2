"""The sizes of a run. The defaults are those at which the goals are stated."""

from dataclasses import dataclass, field, fields
from typing import Any

PORTS = 2800


def _option(default: int, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Options:
    backlog: int = _option(100_000, "deliveries in a backlog; other backlogs scale with it")
    history: int = _option(1_000_000, "deliveries of history; `large` has five times as many")
    seconds: int = _option(0, "length of each timed load, if not the scenario's own")
    rate: int = _option(1500, "events a second at the peak")
    batch: int = _option(100, "events in a batch, where a scenario has batches")
    dispatchers: int = _option(1, "dispatcher processes")
    baseline_concurrency: int = _option(4, "processes of the baseline's Celery worker")

    def changed(self) -> dict[str, int]:
        given = ((option, getattr(self, option.name)) for option in fields(self))
        return {option.name: value for option, value in given if value != option.default}
