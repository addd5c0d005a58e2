"""The dispatcher's rounds: record what was answered, then claim and send what there is room for."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from django import db

from webhooks import sql
from webhooks.contract import pacing
from webhooks.contract.message import Message
from webhooks.contract.outcomes import ATTEMPT_SECONDS, CLAIM_SECONDS, Outcome
from webhooks.deliveries import ordering
from webhooks.dispatch import claiming, endpoint_health, recording, scheduler
from webhooks.dispatch.deprecations import Deprecations
from webhooks.dispatch.discovery import Discovery
from webhooks.dispatch.periodic_checks import PeriodicChecks
from webhooks.dispatch.recorder import Answer, Recorder
from webhooks.dispatch.shards import Shards
from webhooks.dispatch.slots import PER_HOST, SLOTS, Charge, Usage
from webhooks.dispatch.target_cache import TargetCache
from webhooks.health import pauses
from webhooks.transport.authorizing import AuthorizingSender
from webhooks.transport.exchange import Exchange, Request

# A round has a fixed cost of a few milliseconds, so shorter ones would spend a core on nothing.
ROUND_SECONDS = pacing.BURST_SECONDS / 2
# While events trickle in, the next look comes after the first, and the second for each event that
# was claimed. So light traffic waits little, and heavy traffic still shares the cost of a round.
SHORTEST_ROUND_SECONDS, SECONDS_PER_CLAIM = 0.003, 0.002
# After claiming this many, a round lasts four times as long. If an endpoint is near its own
# limits or its host's, the round lasts only twice as long, so that they are not left unused.
BUSY = 64
# The most deliveries that one round claims.
BATCH = 512
# New events go first, but not so strictly that a busy endpoint's retries never get a turn.
OLDEST_FIRST_EVERY = 4
# More than the slots, so that no request waits for one. Each takes up to 160 KB.
CONNECTIONS = SLOTS + 256
# Work this close is waited for here; later work gets a countdown.
NEARLY_DUE = timedelta(seconds=0.2)
RETRY_SECONDS = 0.5
VAULT_WAIT = timedelta(seconds=1)

logger = logging.getLogger(__name__)


class Loop:
    """Outlives each run, and so do its connections. Only one thread may run it at a time."""

    def __init__(
        self, round_seconds: float = ROUND_SECONDS, each_round: Callable[[], object] = tuple
    ) -> None:
        self._round_seconds, self._each_round = round_seconds, each_round
        self._sender = AuthorizingSender(CONNECTIONS)
        self._shards, self._usage, self._targets = Shards(), Usage(), TargetCache()
        self._discovery = Discovery(self._shards.owns)
        self._deprecations, self._checks = Deprecations(), PeriodicChecks()
        self._claimed_at = self._recorded_at = 0.0
        self._rounds = 0
        self._recorder = Recorder(self.hurry)
        self._hurry = threading.Event()
        self._stopping = self._failing = self._near_limit = self._more_waiting = False

    def run(self, linger: float = 0) -> datetime | None:
        """Work until there has been nothing to do for `linger` seconds; say when there will be."""
        self._discovery.sweep_next()
        started, last_work, swept = time.monotonic(), float("-inf"), True
        while True:
            began = time.monotonic()
            self._hurry.clear()
            busy = bool(self._usage.taken)
            claimed = self._try_round()
            if busy or self._usage.taken:
                last_work, swept = time.monotonic(), False
            elif self._stopping:
                return None
            elif self._failing:
                return datetime.now(UTC) + timedelta(seconds=1)
            elif linger and self._shards.share < 1:
                # A wake-up reaches only one of several dispatchers, so each keeps looking.
                pass
            elif began - last_work >= linger and self._nothing_near(max(last_work, started)):
                if swept:
                    return self._discovery.next_due(datetime.now(UTC))
                # Replays, releases and slow commits are found only by a sweep.
                self._discovery.sweep_next()
                self._checks.review_next()
                swept = True
                continue
            self._wait_for_next_round(began, claimed)

    def hurry(self) -> None:
        self._hurry.set()

    def stop(self) -> None:
        """Claim no more. A run ends once what is in flight has been recorded."""
        self._stopping = True

    def close(self) -> None:
        self._sender.close()
        self._recorder.close()
        self.give_up_shards()

    def give_up_shards(self) -> None:
        """If the database is away, the lease runs out instead."""
        with suppress(db.Error):
            self._shards.give_up()

    def _wait_for_next_round(self, began: float, claimed: int) -> None:
        if self._more_waiting:
            # The next batch is claimed once the sender has nearly started this one.
            while self._sender.waiting > BUSY and time.monotonic() < began + 1:
                time.sleep(SHORTEST_ROUND_SECONDS)
        elif claimed < BUSY:
            if claimed:
                self._claimed_at = began
            # The longer nothing has come, the less often we look.
            length = max(SHORTEST_ROUND_SECONDS, (began - self._claimed_at) / 4)
            length = min(length + max(claimed - 1, 0) * SECONDS_PER_CLAIM, self._round_seconds)
            self._hurry.wait(began + length - time.monotonic())
        else:
            length = self._round_seconds * (2 if self._near_limit else 4)
            time.sleep(max(began + length - time.monotonic(), 0))

    def _nothing_near(self, idle_since: float) -> bool:
        now = datetime.now(UTC)
        due = self._discovery.next_due(now) if time.monotonic() - idle_since < 1 else None
        return due is None or due > now + NEARLY_DUE

    def _try_round(self) -> int:
        self._more_waiting, claimed = False, 0
        try:
            self._record()
            self._checks.run()
            if self._stopping:
                self._shards.give_up()
            else:
                claimed = self._claim()
        except db.Error as error:
            # The answers stay in memory, and are recorded as soon as the database is back.
            away = isinstance(error, db.OperationalError | db.InterfaceError)
            if not self._failing:
                logger.error("Dispatch waits for the database", exc_info=not away)
            self._failing = True
            db.connection.close()
            time.sleep(RETRY_SECONDS)
            return 0
        self._failing = False
        self._each_round()
        return claimed

    def _record(self) -> None:
        # Recording costs the most, so short rounds leave it out.
        waited = time.monotonic() - self._recorded_at
        if waited < self._round_seconds * 0.9 and self._recorder.waiting < BUSY:
            return
        self._recorded_at = time.monotonic()
        answered, retries = self._recorder.step(last=self._stopping)
        settled = []
        for (claim, _, exchange), charge in answered:
            flow = self._discovery.flows[claim.endpoint_id]
            flow.finish(exchange, new=charge.new)
            self._discovery.update_silent(flow)
            self._usage.add(charge, -1)
            if endpoint_health.affected_by(claim, exchange):
                self._discovery.reread(claim.endpoint_id)
            if recording.unanswered(exchange):
                self._checks.note_unanswered_request()
            if claim.order_key:
                settled.append((claim.endpoint_id, claim.order_key))
        for retry in retries:
            self._discovery.expect(*retry)
        if settled:
            with sql.indexed_transaction(durable=False):
                for row in ordering.unblock_next(settled):
                    self._discovery.expect(row.endpoint_id, scheduler.Line.NEW.priority, row.due_at)

    def _claim(self) -> int:
        if self._shards.renew():
            self._discovery.shards_changed()
            self._usage.per_host = max(round(PER_HOST * self._shards.share), 1)
        self._targets.forget_old()
        start_by = time.monotonic() + CLAIM_SECONDS - ATTEMPT_SECONDS
        token = random.getrandbits(62)
        with sql.indexed_read():
            self._discovery.refresh(now := datetime.now(UTC))
        for endpoint_id in self._discovery.flows.keys() & self._targets.waiting_for_vault:
            self._discovery.flows[endpoint_id].rest((now + VAULT_WAIT).timestamp())
        self._rounds += 1
        if not (plan := self._choose(now)):
            return 0
        # Not durable: if the database crashes, what is in flight is sent twice in any case.
        with sql.indexed_transaction(durable=False):
            if (fence := self._shards.fence()) is None:
                return 0
            # Reading the endpoints here makes a disable or a suspension stop sending at once.
            if self._discovery.read_limits(read := {id for id, _ in plan}):
                plan = {key: count for key, count in self._choose(now).items() if key[0] in read}
            claimed = claiming.claim(plan, token, now, self._discovery, self._usage)
        self._send(claimed.claims, token, start_by, fence.catalogue_revision)
        pauses.count_blocked(claimed.blocked_at)
        return len(claimed.claims)

    def _choose(self, now: datetime) -> scheduler.Plan:
        plan, left = scheduler.choose(
            self._discovery.lines,
            self._discovery.silent,
            self._usage,
            now.timestamp(),
            BATCH - self._sender.waiting,
            oldest_first=self._rounds % OLDEST_FIRST_EVERY == 0,
        )
        self._more_waiting = left <= 0
        return plan

    def _send(
        self, claims: list[claiming.Claim], token: int, start_by: float, catalogue: int | None
    ) -> None:
        flows = {claim.endpoint_id: self._discovery.flows[claim.endpoint_id] for claim in claims}
        deprecations = self._deprecations.current(catalogue)
        targets = self._targets.current({id: flow.limits.revision for id, flow in flows.items()})
        requests, now = [], datetime.now(UTC)
        clock = now.timestamp()
        for claim in claims:
            body, claim.body = claim.body, None  # The claim outlives the request.
            charge = claim.charge(flow := flows[claim.endpoint_id])
            flow.slots_each = charge.slots
            flow.start(clock, new=charge.new)
            self._discovery.update_silent(flow)
            self._usage.add(charge)
            done = partial(self._on_answer, claim, token, charge)
            if body and (target := targets.get(claim.endpoint_id)):
                deprecation = deprecations.get((claim.type, claim.version), ())
                message = Message(claim.event_id, claim.type, claim.version, body, deprecation)
                requests.append(Request(target, message, done, lambda: time.monotonic() < start_by))
            else:
                flow.rest((now + recording.INTERRUPTION_WAIT).timestamp())
                error = "It could not be signed." if body else "Its event is missing."
                done(Exchange(Outcome.INTERRUPTED, "", now, now, error=error))
        self._sender.send(requests)
        self._near_limit = any(
            flow.near_limit(clock)
            or not self._usage.has_room_at(flow.host, flow.limits.merchant_id)
            for flow in flows.values()
        )

    def _on_answer(
        self, claim: claiming.Claim, token: int, charge: Charge, exchange: Exchange
    ) -> None:
        self._recorder.add(Answer(recording.Result(claim, token, exchange), charge))
