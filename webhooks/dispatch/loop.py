"""The dispatcher's rounds: record what was answered, then claim and send what there is room for."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from django import db

from webhooks import sql
from webhooks.contract import pacing
from webhooks.contract.message import Message
from webhooks.contract.outcomes import ATTEMPT_SECONDS, CLAIM_SECONDS, Outcome
from webhooks.dispatch import claiming, recording
from webhooks.dispatch.agenda import Agenda
from webhooks.dispatch.deprecations import Deprecations
from webhooks.dispatch.leeway import Leeway
from webhooks.dispatch.periodic_checks import PeriodicChecks
from webhooks.dispatch.recorder import Answer, Recorder
from webhooks.dispatch.slots import SLOTS, Hold, Slots
from webhooks.dispatch.target_cache import TargetCache
from webhooks.models.delivery import FRESH
from webhooks.transport.exchange import Exchange, Request
from webhooks.transport.sender import Sender

# A round has a fixed cost of a few milliseconds, so shorter ones would spend a core on nothing.
ROUND_SECONDS = pacing.BURST_SECONDS / 2
# While events trickle in, the next look comes after the first, and the second for each event that
# was claimed. So light traffic waits little, and heavy traffic still shares the cost of a round.
SHORTEST_ROUND_SECONDS, SECONDS_PER_CLAIM = 0.003, 0.002
# After claiming this many, a round lasts four times as long. If an endpoint is near its limits
# it lasts twice as long, which is the most that lets one reach its rate limit.
BUSY = 64
# New deliveries claimed in one round.
BATCH = 512
# A round's work that takes longer than a round is ever meant to last keeps new events waiting.
LATE_SECONDS = ROUND_SECONDS * 4
# More than the slots, so that no request waits for one. Each holds about 75 KB.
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
        self._sender = Sender(CONNECTIONS)
        self._agenda, self._slots, self._targets = Agenda(), Slots(), TargetCache()
        self._deprecations, self._leeway, self._checks = Deprecations(), Leeway(), PeriodicChecks()
        self._last_round_seconds = self._claimed_at = self._recorded_at = 0.0
        self._recorder = Recorder(self.hurry)
        self._hurry = threading.Event()
        self._stopping = self._failing = self._near_limit = False

    def run(self, linger: float = 0) -> datetime | None:
        """Work until there has been nothing to do for `linger` seconds; say when there will be."""
        self._agenda.sweep_next()
        last_work, swept = float("-inf"), True
        while True:
            began = time.monotonic()
            self._hurry.clear()
            busy = bool(self._slots.taken)
            claimed = self._try_round()
            if busy or self._slots.taken:
                last_work, swept = time.monotonic(), False
            elif self._stopping:
                return None
            elif self._failing:
                return datetime.now(UTC) + timedelta(seconds=1)
            elif self._rested(began - last_work, linger):
                if swept:
                    return self._agenda.next_due(datetime.now(UTC))
                # Replays, releases and slow commits are found only by a sweep.
                self._agenda.sweep_next()
                self._checks.review_next()
                swept = True
                continue
            self._last_round_seconds = time.monotonic() - began
            self._wait_for_next_round(began, claimed)

    def hurry(self) -> None:
        self._hurry.set()

    def stop(self) -> None:
        """Claim no more. A run ends once what is in flight has been recorded."""
        self._stopping = True

    def close(self) -> None:
        self._sender.close()
        self._recorder.close()

    def _wait_for_next_round(self, began: float, claimed: int) -> None:
        if claimed < BUSY:
            if claimed:
                self._claimed_at = began
            # The longer nothing has come, the less often we look.
            length = max(SHORTEST_ROUND_SECONDS, (began - self._claimed_at) / 4)
            length = min(length + max(claimed - 1, 0) * SECONDS_PER_CLAIM, self._round_seconds)
            self._hurry.wait(began + length - time.monotonic())
        elif claimed < BATCH * 7 // 8:
            length = self._round_seconds * (2 if self._near_limit else 4)
            time.sleep(max(began + length - time.monotonic(), 0))

    def _rested(self, idle: float, linger: float) -> bool:
        now = datetime.now(UTC)
        due = self._agenda.next_due(now) if idle < 1 else None
        return idle >= linger and (due is None or due > now + NEARLY_DUE)

    def _try_round(self) -> int:
        try:
            self._record()
            self._checks.run()
            claimed = 0 if self._stopping else self._claim()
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
        for answer in answered:
            answer.hold.lane.adapt(answer.result.exchange)
            self._slots.release(answer.hold)
            if recording.unanswered(answer.result.exchange):
                self._checks.note_unanswered_request()
        for endpoint_id, due_at in retries:
            self._agenda.expect(endpoint_id, due_at)

    def _claim(self) -> int:
        self._targets.forget_old()
        self._slots.forget_idle()
        now = datetime.now(UTC)
        start_by = time.monotonic() + CLAIM_SECONDS - ATTEMPT_SECONDS
        fresh, backlog = self._size_round()
        if not fresh:
            return 0
        self._agenda.refresh(now)
        for endpoint_id in self._targets.waiting_for_vault:
            self._agenda.rest(endpoint_id, now + VAULT_WAIT)
        wants = self._agenda.choose(now, fresh, backlog, self._grant)
        if not wants:
            return 0
        token, claims, revisions, catalogue, paced = claiming.claim(
            wants, self._agenda, self._slots
        )
        deprecations = self._deprecations.current(catalogue)
        targets = self._targets.current(revisions)
        requests, fresh_since = [], now - FRESH
        for claim in claims:
            body, claim.body = (claim.body or "").encode(), None  # The claim outlives the request.
            lane, is_fresh = self._slots.lane(claim.endpoint_id), claim.created_at >= fresh_since
            hold = self._slots.take(lane, body, fresh=is_fresh)
            done = partial(self._on_answer, claim, token, hold)
            if target := targets.get(claim.endpoint_id):
                deprecation = deprecations.get((claim.type, claim.version), ())
                message = Message(claim.event_id, claim.type, claim.version, body, deprecation)
                low_priority = lane.slow or not lane.answered or not is_fresh
                requests.append(Request(target, message, done, start_by, low_priority))
            else:
                self._agenda.rest(claim.endpoint_id, now + recording.INTERRUPTION_WAIT)
                done(Exchange(Outcome.INTERRUPTED, "", now, now, error="It could not be signed."))
        self._sender.send(requests)
        lanes = map(self._slots.lane, revisions)
        self._near_limit = paced or any(lane.full and lane.answered for lane in lanes)
        return len(claims)

    def _size_round(self) -> tuple[int, int]:
        """How many new deliveries to claim, and how many older ones."""
        unsent, unrecorded = self._sender.waiting, self._recorder.waiting
        busy, behind = self._agenda.arrivals >= BUSY, self._sender.behind
        late = behind or unsent > BUSY or (busy and self._last_round_seconds > LATE_SECONDS)
        self._leeway.begin_round(busy=busy, late=late)
        # Backlogs wait while we are behind, so that a new event never queues long after them.
        keeping_up = unsent < BATCH and unrecorded < 2 * BATCH and not behind
        return BATCH if unsent < 2 * BATCH else 0, self._leeway.backlog if keeping_up else 0

    def _grant(self, endpoint_id: sql.Id, wanted: int, backlog: bool) -> int:
        lane = self._slots.lane(endpoint_id)
        return self._leeway.grant(lane, min(wanted, self._slots.room(lane, backlog=backlog)))

    def _on_answer(self, claim: claiming.Claim, token: int, hold: Hold, exchange: Exchange) -> None:
        self._recorder.add(Answer(recording.Result(claim, token, exchange), hold))
