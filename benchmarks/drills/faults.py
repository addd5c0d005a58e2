"""The steps of those faults and returns that take more than a line."""

import time
from collections.abc import Callable

from benchmarks.drills.site import Site
from benchmarks.shards import wait_until_shared_out
from testbed import Postgres, Process, wait_until
from testbed.postgres import query

# How long a process may take to exit after SIGTERM.
STOP_SECONDS = 10
# How long a web process runs on after it leaves the proxy, for calls that had already chosen it.
DRAIN_SECONDS = 1


def stop(process: Process) -> None:
    status = process.stop(timeout=STOP_SECONDS)
    if status != 0:
        raise AssertionError(f"No clean exit within {STOP_SECONDS} s of SIGTERM: status {status}.")


def stop_dispatcher(site: Site) -> None:
    stop(site.stack["dispatcher"])


def stop_dispatcher_without_redis(site: Site) -> None:
    site.redis.freeze()
    stop_dispatcher(site)


def thaw_redis_and_start_dispatcher(site: Site) -> None:
    site.redis.thaw()
    site.stack.add("dispatcher")


def kill_in_a_group(name: str, site: Site) -> None:
    """A group takes milliseconds, so it is slowed for the kill to come before its commit."""
    with site.stack.slow_commits():
        site.stack.wait_for_slow_commit(name).kill()


def between_commit_and_delete(end: Callable[[Postgres], None], site: Site) -> None:
    """End the publisher's server while the reader commits rows, so that it must read them again."""
    with site.stack.slow_commits():
        site.stack.wait_for_slow_commit("outbox")
        end(site.extra.server)


def wake_and_leave_alone(site: Site) -> None:
    frozen, relief = (process for process in site.stack.processes if process.name == "dispatcher")
    frozen.thaw()
    relief.stop()  # so that what is sent from here on shows that the woken one works


def writable_for_new_connections(site: Site) -> None:
    """The open ones stay read-only, as when a name has moved from the old primary to the new."""
    name = site.stack.environment["DATABASE_URL"].rpartition("/")[2]
    url = f"{site.postgres.url()}?options=-cdefault_transaction_read_only%3Doff"
    query(url, f"ALTER DATABASE {name} SET default_transaction_read_only = off")


def wait_for_sentinel(site: Site) -> None:
    wait_until(
        lambda: site.extra.primary_port() != site.redis.port, "Sentinel to fail over", timeout=90
    )


def replace_each_process(site: Site, port: object) -> None:
    """Start a new one, and then stop the old."""
    stack = site.stack
    for name in ("web", "dispatcher", "worker", "beat"):
        old = stack[name]
        stack.add(name, PORT=str(port))
        if name == "web":
            stack.url = f"http://127.0.0.1:{port}"
            site.webs[:] = [stack.url]
            time.sleep(DRAIN_SECONDS)
        stop(old)


def relieve_the_frozen(site: Site) -> None:
    """Start a second dispatcher, and wait until it has taken over."""
    [(frozen_by,)] = site.stack.query("SELECT now()")
    site.stack.add("dispatcher")
    newer = "SELECT 1 FROM webhooks_delivery WHERE status = 'DELIVERED' AND created_at > %s LIMIT 1"
    wait_until(lambda: site.stack.query(newer, [frozen_by]), "a take-over", interval=0.5)


def add_dispatchers(site: Site) -> None:
    """Three more join, each once the shards have been shared out with the one before."""
    for count in (2, 3, 4):
        site.stack.add("dispatcher")
        wait_until_shared_out(site.stack, count)


def remove_dispatchers(site: Site) -> None:
    """All but the newest leave, in the same way."""
    while len(running := _dispatchers(site)) > 1:
        stop(running[0])
        wait_until_shared_out(site.stack, len(running) - 1)


def swap_dispatchers(site: Site) -> None:
    """Two join together, and the others leave just as shards begin to change hands."""
    old = _dispatchers(site)
    new = [site.stack.add("dispatcher", wait=False) for _ in range(2)]
    leases = "SELECT token FROM webhooks_lease"
    wait_until(lambda: len(site.stack.query(leases)) > len(old), "a new lease", timeout=90)
    for process in old:
        stop(process)
    wait_until_shared_out(site.stack, len(new))


def _dispatchers(site: Site) -> list[Process]:
    return [each for each in site.stack.processes if each.name == "dispatcher" and each.running]
