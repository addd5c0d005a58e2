"""The peak for long enough that anything which grows shows."""

import time
from contextlib import closing
from statistics import fmean

import psycopg2

from benchmarks.lab import Lab
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import beside, offer, start_warm

SAMPLES = 60


def soak(lab: Lab) -> Figures:
    """The peak for an hour. In its middle, a transaction stays open for a sixth of that."""
    seconds = lab.options.seconds or 3600
    held_open = range(seconds * 5 // 12, seconds * 7 // 12)
    queue_mb = []
    with lab.site() as site:

        def hold_a_transaction_open() -> None:
            started = time.time()
            with closing(psycopg2.connect(site.database)) as reader:
                # Its snapshot keeps vacuum from removing any row that dies after it began.
                reader.set_session(isolation_level="REPEATABLE READ")
                for second in range(0, seconds, seconds // SAMPLES):
                    time.sleep(max(started + second - time.time(), 0))
                    if second in held_open:
                        reader.cursor().execute("SELECT count(*) FROM webhooks_endpoint")
                    else:
                        reader.rollback()
                    size = "SELECT pg_total_relation_size('webhooks_delivery_queue')"
                    queue_mb.append(round(site.stack.query(size)[0][0] / 1e6))

        start_warm(site)
        around = beside(hold_a_transaction_open)
        figures = offer(site, Calls(site), seconds, around_load=around, apart=held_open)
    memory, tenth = figures["dispatcher_mb_series"], len(figures["dispatcher_mb_series"]) // 10
    return figures | {
        "dispatcher_mb": {
            "early": round(fmean(memory[tenth : 2 * tenth])),
            "late": round(fmean(memory[-tenth:])),
        },
        "queue_mb": {
            "before": queue_mb[SAMPLES * 5 // 12],
            "after": queue_mb[SAMPLES * 8 // 12],
            "last": queue_mb[-1],
        },
        "queue_mb_series": queue_mb,
    }
