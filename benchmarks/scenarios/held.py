"""Getting back what was held during a suspension."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks import events, ledger, rows
from benchmarks.lab import Lab, Site
from benchmarks.meter import Meter
from benchmarks.pages import Visitor
from benchmarks.scenarios.draining import Figures, finish
from testbed import Platform

# At the default of 500 a second, this would measure the limit and nothing else.
RATE_LIMIT = 10_000


def held(lab: Lab) -> Figures:
    """Verify a suspended endpoint with 100,000 held, and call the API while they go out."""
    endpoint = str(events.endpoint_id(events.LARGE_MERCHANT))
    with lab.site() as site:
        site.stack.query(
            "UPDATE webhooks_endpoint SET suspended_at = now(), rate_limit = %s WHERE id = %s",
            [RATE_LIMIT, endpoint],
        )
        numbers = rows.add_backlog(site, lab.options.backlog, events.LARGE_ENDPOINTS[:1], "HELD")
        site.start_all()
        early = site.receivers.logged()
        meter, started = Meter(site), time.time()
        merchant = Visitor.merchant(site)
        answer = merchant.session.post(f"{merchant.base}/verify", json={"endpoint_id": endpoint})
        answer.raise_for_status()
        verified = {"verify_ms": round((time.time() - started) * 1000), "sent_while_held": early}
        drained = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            calls = pool.submit(_keep_calling, site, endpoint, drained)
            try:
                figures = finish(site, numbers, meter, since=started)
            finally:
                drained.set()
        return verified | calls.result() | figures


def _keep_calling(site: Site, endpoint: str, drained: threading.Event) -> Figures:
    merchant, platform = (
        Visitor.merchant(site),
        Platform(site.stack.url, site.lab.secrets["platform"]),
    )
    calls = [
        lambda: platform.call("POST", "/events", data=events.as_json(site.lab.numbers(1)[0])),
        lambda: merchant.get(f"/deliveries?endpoint_id={endpoint}"),
        lambda: merchant.get(f"/endpoints/{endpoint}"),
    ]
    times: list[float] = []
    errors: Counter[str] = Counter()
    while not drained.wait(0.1):
        started = time.perf_counter()
        try:
            calls[len(times) % len(calls)]()
        except Exception as error:
            errors[repr(error)[:250]] += 1
        times.append(time.perf_counter() - started)
    return {
        "api_calls": len(times),
        "api_ms": ledger.percentiles(times),
        "failed_calls": dict(errors),
    }
