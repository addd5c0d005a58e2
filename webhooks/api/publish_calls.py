"""The two publish routes' bodies and answers, for Django's views and for `processes.asgi`."""

from typing import NamedTuple
from uuid import UUID

from django.http import JsonResponse

from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.http import json_body, problems
from webhooks.publishing import MAX_BATCH_BYTES, Receipt, event_json
from webhooks.publishing.rejections import reason_for
from webhooks.publishing.submissions import Submission


class Accepted(NamedTuple):
    status: int
    body: dict[str, object]


def limit(*, batch: bool) -> int:
    return MAX_BATCH_BYTES if batch else event_json.MAX_EVENT_BYTES


def read(
    raw: bytes, idempotency_key: str, traceparent: str, key_id: UUID, *, batch: bool
) -> Submission:
    default_key = None if typed_input.is_blank(idempotency_key) else idempotency_key
    body = json_body.without_padding(raw)
    if batch:
        events, partial = event_json.batch(body, default_key)
    else:
        events, partial = [event_json.event(body, default_key)], True
    parents = [traceparent] * len(events) if traceparent else ()
    return Submission(events, len(raw), atomic=not partial, key_id=key_id, traceparents=parents)


def answer(submission: Submission, *, batch: bool) -> Accepted | JsonResponse:
    """Raises the error that kept the whole call from being accepted, if there is just one."""
    if submission.error:
        raise submission.error
    if not batch:
        [result] = submission.results
        if isinstance(result, Exception):
            raise result
        return Accepted(200 if result.repeat else 202, _receipt(result))
    results = [
        _receipt(result) if isinstance(result, Receipt) else {"error": _error(index, result)}
        for index, result in enumerate(submission.results)
    ]
    if submission.atomic:
        refused = [(i, r) for i, r in enumerate(submission.results) if isinstance(r, Refusal)]
        if refused:
            first = refused[0][1].within(f"events[{refused[0][0]}]")
            errors = [_error(index, refusal) for index, refusal in refused]
            return problems.problem(
                problems.status_of(first), str(first), first.field, errors=errors
            )
    return Accepted(202, {"results": results})


def _receipt(receipt: Receipt) -> dict[str, object]:
    return {"id": receipt.id, "deliveries": receipt.deliveries}


def _error(index: int, error: Exception) -> dict[str, object]:
    if not isinstance(error, Refusal):
        return {"status": 500, "field": f"events[{index}]", "detail": reason_for(error)}
    refusal = error.within(f"events[{index}]")
    return {"status": problems.status_of(refusal), "field": refusal.field, "detail": str(refusal)}
