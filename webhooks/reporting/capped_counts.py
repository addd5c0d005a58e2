"""Counting rows up to a ceiling, so that the cost does not grow with the table."""

from dataclasses import dataclass
from typing import Any, Self

from django.db.models import QuerySet

# For the totals that people see. Metrics count further.
MOST_COUNTED = 10_000


@dataclass(frozen=True)
class CappedCount:
    """A count that may have stopped at a ceiling. It prints as `1,234` or `10,000+`."""

    value: int
    capped: bool = False

    @classmethod
    def of(cls, rows: QuerySet[Any], ceiling: int = MOST_COUNTED) -> Self:
        """Order `rows` by an index, or a planner that expects many matches reads the table."""
        count = rows[: ceiling + 1].count()
        return cls(min(count, ceiling), count > ceiling)

    def __str__(self) -> str:
        return f"{self.value:,}{'+' if self.capped else ''}"

    def __bool__(self) -> bool:
        return self.value > 0 or self.capped
