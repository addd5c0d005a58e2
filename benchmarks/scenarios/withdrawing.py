"""Taking back what a bad deploy published."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks import rows
from benchmarks.lab import Lab
from benchmarks.pages import Visitor
from benchmarks.scenarios.draining import Figures
from testbed import Platform, wait_until

TYPE = "payment.captured"


def withdraw(lab: Lab) -> Figures:
    """Withdraw 100,000 stopped events of 2,800 merchants, then lift the stop."""
    with lab.site() as site:
        events = len(rows.add_backlog(site, lab.options.backlog))
        until = datetime.now(UTC)
        since = until - timedelta(seconds=events / lab.options.rate, minutes=10)
        scope = {"type": TYPE, "since": since.isoformat(), "until": until.isoformat()}
        site.start("web", "worker", "beat")
        platform = Platform(site.stack.url, lab.secrets["platform"])
        stop = platform.post("/stops", type=TYPE, reason="A benchmark")
        # The dispatcher sets the same deliveries aside meanwhile, as it would in an incident.
        site.start("dispatcher")

        previewed = time.monotonic()
        preview = platform.post("/withdrawals", **scope, dry_run=True)
        started = time.monotonic()
        begun = platform.post(
            "/withdrawals", **scope, reason="A benchmark", expected=preview["events"]
        )

        def ended() -> Any:
            withdrawal = platform.get(f"/withdrawals/{begun['id']}")
            return withdrawal["finished_at"] and withdrawal

        done = wait_until(ended, timeout=600, interval=0.25)
        finished = time.monotonic()
        platform.call("DELETE", f"/stops/{stop['id']}")
        visitor = Visitor.platform(site)
        visitor.get(f"/withdrawals/{begun['id']}/recipients")
        exported = time.monotonic()
        [(waiting,)] = site.stack.query("SELECT count(*) FROM webhooks_delivery_queue")
        return {
            "events": events,
            "withdrawn": done["withdrawn"],
            "cancelled": done["cancelled"],
            "preview_ms": round((started - previewed) * 1000),
            "seconds": round(finished - started, 1),
            "csv_seconds": round(exported - finished, 1),
            "list": visitor.time(f"/events?type={TYPE}")[1],
            "list_of_an_absent_type": visitor.time("/events?type=payment.failed")[1],
            "still_waiting": waiting,
            "sent": site.receivers.logged(),
        }
