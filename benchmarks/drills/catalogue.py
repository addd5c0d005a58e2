"""The faults, and what each one excuses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.drills import faults, losing_keys, restoring, upgrading
from benchmarks.drills.site import Extra, Site
from testbed import Postgres, free_port

# A dispatcher's lease lasts 8 s.
PAST_THE_LEASE = 10.0
RESUME_SECONDS = 45
FAIL_OVER_SECONDS = 20


@dataclass(frozen=True)
class Drill:
    name: str
    strike: Callable[[Site], object]
    # Brings the process or server back, as a supervisor would, and does nothing else.
    restore: Callable[[Site], object]
    meanwhile: Callable[[Site], object] = lambda site: None
    # These run before the load begins, and after everything has arrived.
    prepare: Callable[[Site], object] = lambda site: None
    afterwards: Callable[[Site], object] = lambda site: None
    least_outage: float = 0
    # What `POST /events` answers during the outage. With web away, nothing does.
    publishing: Literal[202, 503, None] = 202
    sending_goes_on: bool = True
    # Whether requests that were in flight may arrive a second time.
    may_repeat: bool = False
    redis_away: bool = False
    # Until its row is committed, Redis holds the only copy of an enqueued event.
    loses_enqueued: bool = False
    # A standby that is behind lacks the newest commits, whatever was answered for them.
    loses_commits: bool = False
    extra: Extra = None
    # How soon after the return a new event must have arrived by each route.
    resume_seconds: float = RESUME_SECONDS

    @property
    def is_upgrade(self) -> bool:
        """Its outage lasts only as long as its steps, and it makes further promises."""
        return self.extra == "last release"


# Longest first, which packs best when they run side by side.
DRILLS = [
    Drill(
        "upgrade",
        prepare=upgrading.note_the_history,
        strike=faults.stop_dispatcher,
        meanwhile=upgrading.release_and_replace,
        restore=upgrading.start_dispatcher,
        afterwards=upgrading.read_everything,
        sending_goes_on=False,
        extra="last release",
    ),
    Drill(
        "add-and-remove-dispatchers",
        strike=lambda site: None,
        meanwhile=faults.add_dispatchers,
        restore=faults.remove_dispatchers,
    ),
    Drill(
        "swap-dispatchers",
        strike=lambda site: None,
        meanwhile=faults.swap_dispatchers,
        restore=faults.swap_dispatchers,
    ),
    Drill(
        "restore-with-lower-ids",
        strike=restoring.stop_with_work_waiting,
        meanwhile=partial(restoring.dump_and_restore, higher=False),
        restore=lambda site: site.stack.start(),
        publishing=None,
        sending_goes_on=False,
        extra="cluster behind",
    ),
    Drill(
        "restore-with-higher-ids",
        strike=restoring.stop_with_work_waiting,
        meanwhile=partial(restoring.dump_and_restore, higher=True),
        restore=lambda site: site.stack.start(),
        publishing=None,
        sending_goes_on=False,
        extra="cluster ahead",
    ),
    Drill(
        "freeze-dispatcher",
        strike=lambda site: site.stack["dispatcher"].freeze(),
        restore=lambda site: site.stack["dispatcher"].thaw(),
        least_outage=PAST_THE_LEASE,
        sending_goes_on=False,
        may_repeat=True,
    ),
    Drill(
        "freeze-one-of-two-dispatchers",
        strike=lambda site: site.stack["dispatcher"].freeze(),
        meanwhile=faults.relieve_the_frozen,
        restore=faults.wake_and_leave_alone,
        least_outage=PAST_THE_LEASE,
        may_repeat=True,
    ),
    Drill(
        "restart-one-at-a-time",
        strike=lambda site: None,
        meanwhile=lambda site: faults.replace_each_process(site, free_port()),
        restore=lambda site: faults.replace_each_process(site, site.stack.environment["PORT"]),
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
        restore=faults.wait_for_sentinel,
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
        "lose-payload-keys",
        prepare=losing_keys.stop_standby_and_roll_back,
        strike=losing_keys.prune_and_crash,
        restore=losing_keys.promote_standby,
        afterwards=losing_keys.read_everything,
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
        loses_enqueued=True,
        loses_commits=True,
        extra="lagging standby",
        resume_seconds=FAIL_OVER_SECONDS,
    ),
    Drill(
        "postgresql-read-only",
        strike=lambda site: site.postgres.set("default_transaction_read_only", "on"),
        restore=faults.writable_for_new_connections,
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
        strike=partial(faults.kill_in_a_group, "kafka"),
        restore=lambda site: site.stack.add("kafka"),
        extra="kafka",
    ),
    Drill(
        "kill-outbox-reader",
        strike=partial(faults.kill_in_a_group, "outbox"),
        restore=lambda site: site.stack.add("outbox"),
        extra="outbox",
    ),
    Drill(
        "restart-postgresql-with-outbox",
        strike=lambda site: site.postgres.stop(),
        restore=lambda site: site.postgres.start(),
        publishing=503,
        sending_goes_on=False,
        may_repeat=True,
        extra="outbox",
    ),
    Drill(
        "restart-outbox-database",
        strike=partial(faults.between_commit_and_delete, Postgres.stop),
        restore=lambda site: site.extra.server.start(),
        extra="outbox",
    ),
    Drill(
        "crash-outbox-database",
        strike=partial(faults.between_commit_and_delete, Postgres.crash),
        restore=lambda site: site.extra.server.start(),
        extra="outbox",
    ),
    Drill(
        "kill-worker",
        strike=partial(faults.kill_in_a_group, "worker"),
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
        strike=faults.stop_dispatcher_without_redis,
        restore=faults.thaw_redis_and_start_dispatcher,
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
        strike=faults.stop_dispatcher,
        restore=lambda site: site.stack.add("dispatcher"),
        sending_goes_on=False,
    ),
    Drill(
        "kill-web",
        strike=partial(faults.kill_in_a_group, "web"),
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
