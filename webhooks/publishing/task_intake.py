"""Events that arrive as Celery tasks. Each ends as an event or as a rejected publish.

If an error escapes from here, the message must stay on the queue. Accepting it again doubles
nothing, because each event has an idempotency key.
"""

from collections.abc import Mapping, Sequence

from django.db import transaction

from webhooks.publishing import rejections, submissions, task_messages
from webhooks.publishing.submissions import Results, Submission
from webhooks.publishing.task_messages import Message


def accept_one(task_id: str, arguments: Sequence[object], event: Mapping[str, object]) -> None:
    accept(task_messages.of_call(task_messages.PUBLISH, task_id, arguments, event))


def accept_batch(task_id: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> None:
    accept(task_messages.of_call(task_messages.PUBLISH_BATCH, task_id, arguments, keywords))


def accept(message: Message) -> None:
    """Commit one message by itself. The worker's usual way is `task_consumer`."""
    submission = submission_of(message)
    submissions.commit_alone(submission)
    keep_refused(message, submission.results)


def submission_of(message: Message) -> Submission:
    events = [] if message.fault else message.events
    parents = [message.traceparent] * len(events) if message.traceparent else ()
    return Submission(events, len(message.raw or b""), traceparents=parents)


def keep_refused(message: Message, results: Results) -> None:
    if message.fault:
        _reject_whole(message)
    for index, result in enumerate(results):
        if isinstance(result, Exception):
            event = rejections.as_json(message.events[index])
            rejections.keep(message.task_id, index, event, rejections.reason_for(result))


@transaction.atomic
def _reject_whole(message: Message) -> None:
    for index, event in enumerate(message.events):
        raw = None if index else message.raw
        rejections.keep(message.task_id, index, rejections.as_json(event), message.fault, raw)
    if not message.events:
        body = message.body
        if isinstance(body, bytes):
            text = body.decode(errors="backslashreplace")
        else:
            text = rejections.as_json(body)
        rejections.keep(message.task_id, 0, text, message.fault, message.raw, has_event=False)
