"""Adding to the service-wide counts, in the transaction that makes them true."""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from django.utils import timezone

from webhooks import sql
from webhooks.models.tally import LATENCY_BOUNDS_SECONDS

_LATENCY_LABELS = [f"{bound:g}" for bound in LATENCY_BOUNDS_SECONDS]


class _Cell(msgspec.Struct):
    metric: str
    label: str
    count: int = 0
    total: float = 0.0


@dataclass
class Tallies:
    """Counts to add to the `Tally` rows.

    Every process updates the same rows, so call `save` last, just before a short transaction
    commits.
    """

    _cells: dict[tuple[str, str], _Cell] = field(default_factory=dict)

    def add(self, metric: str, label: str = "", *, count: int = 1, value: float = 0.0) -> None:
        cell = self._cells.get((metric, label))
        if cell is None:
            cell = self._cells[metric, label] = _Cell(metric, label)
        cell.count += count
        cell.total += value

    def add_latency(self, metric: str, seconds: float) -> None:
        label = _LATENCY_LABELS[bisect_left(LATENCY_BOUNDS_SECONDS, seconds)]
        self.add(metric, label, value=seconds)

    def save(self, minute: datetime | None = None) -> None:
        minute = minute or timezone.now().replace(second=0, microsecond=0)
        sql.execute("reporting/add_tallies", list(self._cells.values()), minute=minute)
