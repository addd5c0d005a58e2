"""Making an API call safe to repeat: its first answer is stored, and a repeat gets that answer.

A call claims its key by inserting a row, and the primary key lets only one call do so. Usually the
claim, the effect and the answer are one transaction. A repeat that comes meanwhile waits in the
database, and a call that fails leaves nothing behind.

A call that waits for an endpoint, or commits its work in steps, must not hold a transaction open.
It commits its claim first and its answer afterwards. If its process dies in between, the claim
lapses and a repeat runs again, so this suits only effects that do no harm the second time.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from webhooks.contract.refusals import Busy, Conflict
from webhooks.http import slow_calls
from webhooks.keys import ring
from webhooks.models.stored_answer import StoredAnswer

KEY_HEADER = "Idempotency-Key"
LIFETIME = timedelta(hours=24)
CLAIM_LIFETIME = timedelta(seconds=30)
# How long a repeat waits for the first call. A ping takes 5 s at most.
WAIT_SECONDS = 10
_POLL_SECONDS = 0.1
_ERASED_AT_ONCE = 1000


@dataclass(frozen=True)
class Call:
    id: str
    fingerprint: str
    # The merchant that the call is about, if any.
    merchant_id: str
    answer_is_secret: bool


@dataclass(frozen=True)
class Answer:
    status: int
    body: str = field(repr=False)
    replayed: bool = False


def once(call: Call, effect: Callable[[], Answer], *, atomic: bool) -> Answer:
    """Run `effect`, unless this call has been answered before. To refuse, `effect` must raise."""
    if call.answer_is_secret:
        # This may wait for Vault or fail, which must happen before any lock or effect.
        ring.sealing_label()
    mine = StoredAnswer(id=call.id, fingerprint=call.fingerprint, merchant=call.merchant_id)
    if atomic:
        with transaction.atomic():
            first = _claim(mine)
            if first.claim == mine.claim:
                return _run(call, mine, effect)
        return _replay(first)

    first = _claim_or_wait(call, mine)
    if first.claim != mine.claim:
        return _replay(first)
    try:
        return _run(call, mine, effect)
    except Exception:
        # If the database is what failed, the claim lapses by itself.
        with suppress(DatabaseError):
            StoredAnswer.objects.filter(id=mine.id, claim=mine.claim).delete()
        raise


def erase_expired() -> None:
    expired = StoredAnswer.objects.filter(created_at__lte=timezone.now() - LIFETIME)
    while ids := list(expired.values_list("id", flat=True)[:_ERASED_AT_ONCE]):
        expired.filter(id__in=ids).delete()


def _claim(mine: StoredAnswer) -> StoredAnswer:
    """Return the row of the first call with this key, which is `mine` if there was no other."""
    now = mine.created_at = timezone.now()
    over = Q(created_at__lte=now - LIFETIME) | Q(status=None, created_at__lt=now - CLAIM_LIFETIME)
    StoredAnswer.objects.filter(over, id=mine.id).delete()
    first = None
    # The row that was in the way is deleted if its call fails.
    while first is None:
        StoredAnswer.objects.bulk_create([mine], ignore_conflicts=True)
        first = StoredAnswer.objects.filter(id=mine.id).first()
    if first.fingerprint != mine.fingerprint:
        raise Conflict("was used with another body. Give each new call a new key.", KEY_HEADER)
    return first


def _claim_or_wait(call: Call, mine: StoredAnswer) -> StoredAnswer:
    deadline = time.monotonic() + WAIT_SECONDS
    while (first := _claim(mine)).claim != mine.claim and first.status is None:
        running = StoredAnswer.objects.filter(id=first.id, claim=first.claim, status=None)
        with slow_calls.admit(call.merchant_id):
            while running.exists():
                if time.monotonic() >= deadline:
                    return first
                time.sleep(_POLL_SECONDS)
    return first


@sensitive_variables()
def _run(call: Call, mine: StoredAnswer, effect: Callable[[], Answer]) -> Answer:
    answer = effect()
    _store(call, mine, answer)
    return answer


def _store(call: Call, mine: StoredAnswer, answer: Answer) -> None:
    claimed = StoredAnswer.objects.filter(id=mine.id, claim=mine.claim)
    if call.answer_is_secret:
        claimed.update(status=answer.status, sealed=ring.seal(answer.body, str(mine)))
    else:
        claimed.update(status=answer.status, body=answer.body)


@sensitive_variables()
def _replay(first: StoredAnswer) -> Answer:
    if first.status is None:
        raise Busy("belongs to a call that is still running. Try again.", KEY_HEADER)
    body = ring.unseal(first.sealed, str(first)) if first.sealed else first.body
    return Answer(first.status, body, replayed=True)
