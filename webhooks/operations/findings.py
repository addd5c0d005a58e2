"""What an alert is made of, and the condition that every kind of process shares."""

from collections.abc import Callable
from typing import NamedTuple

from webhooks.operations import service_status

# A sentence for each thing that is affected, by its id. The service as a whole has the id "".
Findings = dict[str, str]


class Alert(NamedTuple):
    name: str
    summary: str
    find: Callable[[], Findings]
    advice: str
    # Whether to report it at first sight, without waiting to see if it lasts.
    immediate: bool = False


def stalled(name: str) -> Findings:
    role = service_status.heartbeats().get(name)
    if role is None or not role.stalled:
        return {}
    if role.silent_for is None:
        return {"": f"There is no {name} heartbeat."}
    return {"": f"The last {name} heartbeat was {role.silent_for.total_seconds():,.0f} s ago."}
