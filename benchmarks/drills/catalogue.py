"""The faults, and what each one excuses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.drills.site import Site

# A claim lasts 30 s. The rest lets a second dispatcher find the expired ones and send them.
PAST_THE_CLAIMS = 35.0
STOP_SECONDS = 10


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
    with_kafka: bool = False


def _stop_dispatcher(site: Site) -> None:
    status = site.stack["dispatcher"].stop(timeout=STOP_SECONDS)
    if status != 0:
        raise AssertionError(f"No clean exit within {STOP_SECONDS} s of SIGTERM: status {status}.")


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
        with_kafka=True,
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
