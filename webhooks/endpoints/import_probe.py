"""Trying to reach the endpoints of an import, before any payment depends on it."""

from collections.abc import Callable
from dataclasses import dataclass

from webhooks.contract.outcomes import Outcome
from webhooks.endpoints import targets
from webhooks.endpoints.importing import Entry, Plan
from webhooks.transport import handshakes


@dataclass
class Result:
    tried: int
    reached: int = 0
    # How many of those that exist already, and are enabled, were not reached.
    failing: int = 0


def to_try(plan: Plan) -> list[Entry]:
    return [each for each in plan.entries if not (each.endpoint.deleted_at or each.endpoint.copied)]


def run(plan: Plan, entries: list[Entry], on_progress: Callable[[], object]) -> Result:
    """Make a handshake with each of these, and note in the plan why any failed.

    A new endpoint that fails leaves the plan, unless it is disabled and so would be sent nothing.
    """
    result = Result(len(entries))
    for index, failure in handshakes.make([targets.for_handshake(e.endpoint) for e in entries]):
        on_progress()
        if failure is None:
            result.reached += 1
            continue
        entry, (outcome, cause) = entries[index], failure
        if outcome is Outcome.INTERRUPTED:
            cause = f"{cause} The fault seems to be on our side, so probe it again."
        if not entry.endpoint.enabled:
            plan.remarks |= dict.fromkeys(entry.lines, f"{cause} It is disabled, so that can wait.")
        elif entry.draft is None:
            result.failing += 1
            plan.remarks |= dict.fromkeys(entry.lines, f"{cause} It has been imported already.")
        else:
            plan.refuse(entry.lines, cause)
    plan.entries = [entry for entry in plan.entries if entry.lines[0] not in plan.refused]
    return result
