"""Events that arrive as Celery tasks. Each ends as an event or as a rejected publish.

If an error escapes from here, the message must stay on the queue. Accepting it again doubles
nothing, because each event has an idempotency key.
"""

from collections.abc import Mapping, Sequence

from django.db import transaction

from webhooks.contract.refusals import Invalid
from webhooks.publishing import rejections, submissions, task_messages
from webhooks.publishing.submissions import Submission
from webhooks.publishing.task_messages import Message


class Rejected(Exception):
    """Fails a task that Celery runs, so that its `link_error` follows and its `link` does not."""


def accept_one(task_id: str, arguments: Sequence[object], event: Mapping[str, object]) -> bool:
    return accept(task_messages.of_call(task_messages.PUBLISH, task_id, arguments, event))


def accept_batch(task_id: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> bool:
    return accept(task_messages.of_call(task_messages.PUBLISH_BATCH, task_id, arguments, keywords))


def accept(message: Message) -> bool:
    """Commit one message by itself, and say whether nothing in it was rejected.

    The worker's usual way is `task_consumer`.
    """
    submission = Submission(events_of(message))
    submissions.commit_alone(submission)
    accepted = True
    for position, result in enumerate(submission.results):
        if isinstance(result, Exception):
            keep_refused(message, position, result)
            accepted = False
    return accepted


def events_of(message: Message) -> Sequence[object]:
    """A message that is at fault as a whole counts as one event, which is already refused."""
    return [Invalid(message.fault)] if message.fault else message.events


def keep_refused(message: Message, position: int, error: Exception) -> None:
    if message.fault:
        _reject_whole(message)
    else:
        event = rejections.as_json(message.events[position])
        rejections.keep(message.task_id, position, event, rejections.reason_for(error))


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
