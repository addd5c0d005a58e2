"""`python -m benchmarks.drills.helm [NAME...]`, as root. Exits 1 if a promise is broken."""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.drills.helm.site import RELEASE, Site
from testbed import wait_until
from testbed.kubernetes.node import Pod

Promises = Iterator[tuple[str, bool]]
OTHERS = ("web", "worker", "beat", "outbox")


def migration(site: Site) -> Promises:
    """An upgrade with a migration, and then a rollback, which has to be refused."""
    _succeeds(site.helm("upgrade", "new"))
    yield from _upgraded_in_order(site)
    before = len(site.node.pods("dispatcher", *OTHERS))
    refused = site.plane.helm("rollback", RELEASE).returncode != 0
    yield "a rollback past the migration is refused", refused and _last_job_says(site, "older")
    yield "and it replaces nothing", len(site.node.pods("dispatcher", *OTHERS)) == before


def settings(site: Site) -> Promises:
    """An upgrade with a setting that is not valid, and then one with no migration."""
    failed = site.helm("upgrade", "new", "--set=settings.WEBHOOKS_RETRY_JITTER=5").returncode != 0
    yield "a bad setting fails the upgrade", failed and _last_job_says(site, "RETRY_JITTER")
    yield "and it stops nothing", not any(p.ended_at for p in site.node.pods("dispatcher", *OTHERS))
    _succeeds(site.helm("upgrade", "old", "--set=settings.WEBHOOKS_RETRY_JITTER=0.2"))
    first, second, *later = site.node.pods("dispatcher")
    yield "the dispatchers are replaced", all((first.ended_at, second.ended_at, len(later) == 2))
    yield "and one always runs", later[0].started_at < min(first.ended_at, second.ended_at)


def stuck(site: Site) -> Promises:
    """The new `web` cannot start, Helm gives up, and a further upgrade puts that right."""
    failed = site.helm("upgrade", "broken", "--timeout=25s").returncode != 0
    wait_until(lambda: site.node.pods("resume")[1:], "the job that waits", timeout=120)
    yield "Helm reports the failure", failed
    yield "the dispatchers stay stopped", all(p.ended_at for p in site.node.pods("dispatcher"))
    _succeeds(site.helm("upgrade", "new"))
    yield from _upgraded_in_order(site)


def _upgraded_in_order(site: Site) -> Promises:
    def pods(*components: str, new: bool) -> list[Pod]:
        return [p for p in site.node.pods(*components) if p.image.endswith(":new") == new]

    [(migrated_at,)] = site.stack.query("SELECT date_part('epoch', migrated_at) FROM drill")
    stopped = max(pod.ended_at or time.time() for pod in pods("dispatcher", new=False))
    replaced = max(pod.ended_at or time.time() for pod in pods(*OTHERS, new=False))
    started = pods("dispatcher", new=True)
    yield "every dispatcher has ended before the migration", stopped < migrated_at
    yield "no new process starts before it", migrated_at < pods(*OTHERS, new=True)[0].started_at
    yield "every old process has ended before a dispatcher starts", replaced < started[0].started_at
    yield "two run again", len(site.node.serving("dispatcher")) == 2
    wait_until(lambda: any("The upgrade is finished" in pod.container.log() for pod in started))


def _confined(site: Site) -> Promises:
    pods = site.node.pods("dispatcher", *OTHERS)
    processes = [process for pod in pods for process in pod.container.family()[1:]]
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
    yield "every process runs as user 10001", {p.uids().effective for p in processes} == {10001}
    yield "with no capability", all("CapPrm:\t0000000000000000" in each for each in statuses)
    mounts = Path(f"/proc/{processes[0].pid}/mounts").read_text().splitlines()
    writable = {where for _, where, _, how, *_ in map(str.split, mounts) if how.startswith("rw")}
    files = {where for where in writable if not where.startswith(("/dev", "/proc"))}
    yield "and can write only to /tmp", files == {"/tmp"}


def _delivered(site: Site) -> Promises:
    def arrived() -> Counter[str]:
        return Counter(each.json()["data"]["payment_id"] for each in site.receiver.received())

    site.stop_load()
    yield f"no call to publish fails {site.failed_calls[:3] or ''}".strip(), not site.failed_calls
    wait_until(lambda: arrived().keys() >= set(site.offered), timeout=60, interval=0.5)
    yield f"all {len(site.offered)} events arrive once", arrived() == Counter(site.offered)
    ended = [pod for pod in site.node.pods("dispatcher", *OTHERS) if pod.image.endswith(":old")]
    yield "each process that was stopped exits with 0", not any(pod.exit_status for pod in ended)
    times = sorted(request.arrived_at for request in site.receiver.received())
    print(f"  Sending paused for {max(b - a for a, b in itertools.pairwise(times)):.1f} s at most.")


def _succeeds(result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        raise AssertionError(result.stderr)


def _last_job_says(site: Site, text: str) -> bool:
    return text in site.node.pods("release")[-1].container.log()


def _run(drill: Callable[[Site], Promises]) -> bool:
    print(f"{drill.__name__}: {drill.__doc__}", flush=True)
    kept = []
    with Site() as site:
        try:
            _succeeds(site.helm("install", "old"))
            site.start_load()
            site.receiver.wait_for(2)
            for promise, held in itertools.chain(_confined(site), drill(site), _delivered(site)):
                print(f"  {'ok' if held else 'BROKEN'}: {promise}", flush=True)
                kept.append(held)
        except BaseException as error:
            error.add_note("\n".join(pod.container.tail(8) for pod in site.node.pods()))
            raise
    return all(kept)


def main() -> int:
    drills = {drill.__name__: drill for drill in (migration, settings, stuck)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drills.helm")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(drills)}")
    names = parser.parse_args().names or list(drills)
    if unknown := set(names) - drills.keys():
        parser.error(f"there is no drill {min(unknown)!r}. Choose from: {', '.join(drills)}")
    if os.geteuid() != 0:
        parser.error("it must run as root, to give each pod its own user and file system")
    results = [_run(drills[name]) for name in names]
    return int(not all(results))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are removed.
    sys.exit(main())
