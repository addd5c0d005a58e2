"""The faults, and what each one excuses."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.drills.site import Extra, Site
from testbed import Process, free_port, wait_until
from testbed.postgres import query

# A claim lasts 30 s. The rest lets a second dispatcher find the expired ones and send them.
PAST_THE_CLAIMS = 35.0
STOP_SECONDS = 10
RESUME_SECONDS = 45
FAIL_OVER_SECONDS = 20


@dataclass(frozen=True)
class Drill:
    name: str
    strike: Callable[[Site], object]
    # Brings the process or server back, as a supervisor would, and does nothing else.
    restore: Callable[[Site], object]
    meanwhile: Callable[[Site], object] = lambda site: None
    least_outage: float = 0
    # What `POST /events` answers during the outage. With web away, nothing does.
    publishing: Literal[202, 503, None] = 202
    sending_goes_on: bool = True
    # Whether requests that were in flight may arrive a second time.
    may_repeat: bool = False
    redis_away: bool = False
    # Until its row is committed, Redis holds the only copy of an enqueued event.
    loses_enqueued: bool = False
    extra: Extra = None
    # How soon after the return a new event must have arrived by each route.
    resume_seconds: float = RESUME_SECONDS


def _stop(process: Process) -> None:
    status = process.stop(timeout=STOP_SECONDS)
    if status != 0:
        raise AssertionError(f"No clean exit within {STOP_SECONDS} s of SIGTERM: status {status}.")


def _stop_dispatcher(site: Site) -> None:
    _stop(site.stack["dispatcher"])


def _stop_dispatcher_without_redis(site: Site) -> None:
    site.redis.freeze()
    _stop_dispatcher(site)


def _thaw_redis_and_start_dispatcher(site: Site) -> None:
    site.redis.thaw()
    site.stack.add("dispatcher")


def _kill_in_a_group(name: str, site: Site) -> None:
    """A group takes milliseconds, so it is slowed for the kill to come before its commit."""
    with site.stack.slow_commits():
        site.stack.wait_for_slow_commit(name).kill()


def _wake_and_leave_alone(site: Site) -> None:
    frozen, relief = (process for process in site.stack.processes if process.name == "dispatcher")
    frozen.thaw()
    relief.stop()  # so that what is sent from here on shows that the woken one works


def _writable_for_new_connections(site: Site) -> None:
    """The open ones stay read-only, as when a name has moved from the old primary to the new."""
    name = site.stack.environment["DATABASE_URL"].rpartition("/")[2]
    url = f"{site.postgres.url()}?options=-cdefault_transaction_read_only%3Doff"
    query(url, f"ALTER DATABASE {name} SET default_transaction_read_only = off")


def _wait_for_sentinel(site: Site) -> None:
    wait_until(
        lambda: site.extra.primary_port() != site.redis.port, "Sentinel to fail over", timeout=90
    )


def _replace_each_process(site: Site, port: object) -> None:
    """Start a new one, and then stop the old. The load follows `stack.url`, as a proxy would."""
    stack = site.stack
    for name in ("web", "dispatcher", "worker", "beat"):
        old = stack[name]
        stack.add(name, PORT=str(port))
        if name == "web":
            stack.url = f"http://127.0.0.1:{port}"
            time.sleep(1)  # for the calls that had already chosen the old one
        _stop(old)


# Longest first, which packs best when they run side by side.
DRILLS = [
    Drill(
        "freeze-dispatcher",
        strike=lambda site: site.stack["dispatcher"].freeze(),
        restore=lambda site: site.stack["dispatcher"].thaw(),
        least_outage=PAST_THE_CLAIMS,
        sending_goes_on=False,
        may_repeat=True,
    ),
    Drill(
        "freeze-one-of-two-dispatchers",
        strike=lambda site: site.stack["dispatcher"].freeze(),
        meanwhile=lambda site: site.stack.add("dispatcher"),
        restore=_wake_and_leave_alone,
        least_outage=PAST_THE_CLAIMS,
        may_repeat=True,
    ),
    Drill(
        "restart-one-at-a-time",
        strike=lambda site: None,
        meanwhile=lambda site: _replace_each_process(site, free_port()),
        restore=lambda site: _replace_each_process(site, site.stack.environment["PORT"]),
    ),
    Drill(
        "postgresql-host-vanishes",
        strike=lambda site: site.extra.vanish(),
        restore=lambda site: site.extra.come_back(),
        least_outage=20,
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
        extra="relay",
        resume_seconds=FAIL_OVER_SECONDS,
    ),
    Drill(
        "sentinel-fails-over",
        strike=lambda site: site.redis.kill(),
        restore=_wait_for_sentinel,
        redis_away=True,
        loses_enqueued=True,
        extra="sentinel",
    ),
    Drill(
        "promote-standby",
        strike=lambda site: site.postgres.crash(),
        restore=lambda site: site.extra.promote(),
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
        extra="standby",
        resume_seconds=FAIL_OVER_SECONDS,
    ),
    Drill(
        "postgresql-read-only",
        strike=lambda site: site.postgres.set("default_transaction_read_only", "on"),
        restore=_writable_for_new_connections,
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
        resume_seconds=FAIL_OVER_SECONDS,
    ),
    Drill(
        "redis-becomes-replica",
        strike=lambda site: site.redis.command("REPLICAOF", "127.0.0.1", free_port()),
        restore=lambda site: site.redis.command("REPLICAOF", "NO", "ONE"),
        redis_away=True,
    ),
    Drill(
        "redis-out-of-memory",
        strike=lambda site: site.redis.command("CONFIG SET", "maxmemory", 1),
        restore=lambda site: site.redis.command("CONFIG SET", "maxmemory", 0),
        redis_away=True,
    ),
    Drill(
        "kill-dispatcher",
        strike=lambda site: site.stack["dispatcher"].kill(),
        restore=lambda site: site.stack.add("dispatcher"),
        sending_goes_on=False,
        may_repeat=True,
    ),
    Drill(
        "kill-kafka-consumer",
        strike=partial(_kill_in_a_group, "kafka"),
        restore=lambda site: site.stack.add("kafka"),
        extra="kafka",
    ),
    Drill(
        "kill-worker",
        strike=partial(_kill_in_a_group, "worker"),
        restore=lambda site: site.stack.add("worker"),
    ),
    Drill(
        "crash-postgresql",
        strike=lambda site: site.postgres.crash(),
        restore=lambda site: site.postgres.start(),
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
    ),
    Drill(
        "restart-postgresql",
        strike=lambda site: site.postgres.stop(),
        restore=lambda site: site.postgres.start(),
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
    ),
    Drill(
        "stop-dispatcher-redis-frozen",
        strike=_stop_dispatcher_without_redis,
        restore=_thaw_redis_and_start_dispatcher,
        sending_goes_on=False,
        redis_away=True,
    ),
    Drill(
        "freeze-redis",
        strike=lambda site: site.redis.freeze(),
        restore=lambda site: site.redis.thaw(),
        least_outage=12,  # past every socket time-out
        redis_away=True,
    ),
    Drill(
        "kill-redis",
        strike=lambda site: site.redis.kill(),
        restore=lambda site: site.redis.start(),
        redis_away=True,
        loses_enqueued=True,
    ),
    Drill(
        "flush-redis",
        strike=lambda site: site.redis.flush(),
        restore=lambda site: None,
        redis_away=True,
        loses_enqueued=True,
    ),
    Drill(
        "stop-dispatcher",
        strike=_stop_dispatcher,
        restore=lambda site: site.stack.add("dispatcher"),
        sending_goes_on=False,
    ),
    Drill(
        "kill-web",
        strike=partial(_kill_in_a_group, "web"),
        restore=lambda site: site.stack.add("web"),
        publishing=None,
    ),
    Drill(
        "kill-beat",
        strike=lambda site: site.stack["beat"].kill(),
        restore=lambda site: site.stack.add("beat"),
    ),
    Drill(
        "stop-beat",
        strike=lambda site: site.stack["beat"].stop(),
        restore=lambda site: site.stack.add("beat"),
    ),
]
