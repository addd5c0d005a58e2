"""What a drill saw. Times are Unix seconds."""

from dataclasses import dataclass

from benchmarks.drills.load import Offer
from benchmarks.drills.receiver import Arrival


@dataclass(frozen=True)
class Evidence:
    ledger: list[Offer]
    arrivals: list[Arrival]  # in order
    struck_at: float  # the fault is complete
    restoring_at: float
    restored_at: float
    delivered_before: set[str]  # recorded as delivered, just before the fault
    stored: set[str]  # the events in the database at the end
    committed_at: dict[str, float]  # by payment, in an upgrade
    delivered: set[str]  # recorded as delivered, at the end
    rows_without_a_key: int
    failed_attempts: int
    inactive_endpoints: int
    stopped_processes: list[str]  # lines of the Procfile with no process at the end
    readiness: tuple[int, float] | None  # /readyz's status during the outage, and its seconds
    logs: dict[str, str]  # by process
