"""The course of one drill: load, fault, outage, return, and the wait for everything to arrive."""

import contextlib
import time
import traceback
from collections.abc import Callable

from benchmarks.drills import losing_keys
from benchmarks.drills.catalogue import DRILLS, RESUME_SECONDS, Drill
from benchmarks.drills.evidence import Evidence
from benchmarks.drills.load import Load, Offer
from benchmarks.drills.site import Form, Site, open_site
from benchmarks.drills.verdict import Verdict, judge, resumed_after
from testbed import Client, MissingProgramError, wait_until

# Longer than the promise, so that a miss is reported with its size.
PATIENCE = RESUME_SECONDS + 15

_COMMITS = """
SELECT payment_id, date_part('epoch', pg_xact_commit_timestamp(xmin))
FROM webhooks_event WHERE {own}
"""


def run_and_tell(name: str, form: Form) -> Verdict | None:
    try:
        verdict, logs = _run(name, form)
    except MissingProgramError:
        raise
    except Exception:  # one drill that cannot finish must not hide the others' results
        print(f"{name}: could not finish\n{traceback.format_exc()}", flush=True)
        return None
    broken = "".join(f"\n  broken: {promise}" for promise in verdict.broken)
    print(f"{name}: FAILED{broken}\n{logs}" if broken else f"{name}: ok", flush=True)
    return verdict


def _run(name: str, form: Form) -> tuple[Verdict, str]:
    """Return the verdict, and the end of each process's log."""
    drill = next(drill for drill in DRILLS if drill.name == name)
    with open_site(form, drill.extra) as site:
        try:
            return judge(drill, _observe(drill, site)), site.stack.logs()
        except Exception as error:
            error.add_note(site.stack.logs())
            raise


def _observe(drill: Drill, site: Site) -> Evidence:
    form, arrivals = site.form, site.receiver.arrivals
    drill.prepare(site)
    with Load(site) as load:
        wait_until(
            lambda: resumed_after(0, load.ledger, arrivals()) is not None,
            "events to arrive by every route",
            explain=site.stack.logs,
        )
        time.sleep(form.steady_seconds)

        print(f"{drill.name}: striking", flush=True)
        delivered_before = site.event_ids("DELIVERED")
        drill.strike(site)
        struck_at = time.time()
        drill.meanwhile(site)
        readiness = _readiness(site) if drill.publishing else None
        outage = 0 if drill.is_upgrade else max(form.outage_seconds, drill.least_outage)
        time.sleep(max(struck_at + outage - time.time(), 0))
        restoring_at = time.time()
        drill.restore(site)
        restored_at = time.time()
        print(f"{drill.name}: restored", flush=True)

        _allow(lambda: resumed_after(restored_at, load.ledger, arrivals()) is not None, PATIENCE)
        time.sleep(form.steady_seconds)

    enqueued = _payments(load.ledger, since=restored_at if drill.loses_enqueued else 0)
    _allow(lambda: enqueued <= {arrival.payment_id for arrival in arrivals()}, PATIENCE)
    _allow(lambda: not site.event_ids("PENDING"), PATIENCE)

    drill.afterwards(site)

    stack, own = site.stack, site.own_rows
    encrypted_since = restored_at if drill.is_upgrade else 0
    running = {process.name for process in stack.processes if process.running}
    return Evidence(
        ledger=load.ledger,
        struck_at=struck_at,
        restoring_at=restoring_at,
        restored_at=restored_at,
        delivered_before=delivered_before,
        stored={id for (id,) in stack.query(f"SELECT id::text FROM webhooks_event WHERE {own}")},
        committed_at=dict(stack.query(_COMMITS.format(own=own))) if drill.is_upgrade else {},
        delivered=site.event_ids("DELIVERED"),
        arrivals=arrivals(),
        rows_without_a_key=losing_keys.rows_without_a_key(site, encrypted_since),
        failed_attempts=stack.query(
            f"SELECT count(*) FROM webhooks_attempt WHERE outcome <> 'delivered' AND {own}"
        )[0][0],
        inactive_endpoints=sum(
            endpoint["status"] != "ACTIVE"
            for merchant in (site.merchants if "web" in running else [])
            for endpoint in merchant.all("/endpoints")
        ),
        readiness=readiness,
        logs={
            f"{each.name} {each.pid}": each.log()
            for each in stack.processes
            if each.name != "release"
        },
        stopped_processes=sorted(stack.procfile.keys() - running - {"release"}),
    )


def _readiness(site: Site) -> tuple[int, float]:
    began = time.monotonic()
    answer = Client(site.stack.url, key="").request("GET", "/readyz")
    return answer.status_code, time.monotonic() - began


def _allow(condition: Callable[[], bool], seconds: float) -> None:
    """Wait, but leave it to the verdict to say what never happened."""
    with contextlib.suppress(AssertionError):
        wait_until(condition, timeout=seconds, interval=0.5)


def _payments(ledger: list[Offer], since: float) -> set[str]:
    offers = (offer for offer in ledger if offer.enqueued and offer.began > since)
    return {payment_id for offer in offers for payment_id in offer.payment_ids}
