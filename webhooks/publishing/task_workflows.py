"""Enqueueing what a publisher linked or chained to its task, as a Celery worker would."""

import logging
from typing import Any

import kombu.exceptions
from celery import current_app

from webhooks.publishing.task_messages import Workflow

logger = logging.getLogger(__name__)


def go_on(workflow: Workflow, *, rejected: bool) -> None:
    """Raises only if the broker is away. The task must then stay on the queue."""
    if rejected:
        # A Celery worker that lacks an errback's code also passes it only the task's id.
        for errback in workflow.errbacks:
            _enqueue(workflow, errback, workflow.task_id)
        return
    for callback in workflow.callbacks:
        _enqueue(workflow, callback, None)
    if workflow.chain:
        *rest, following = workflow.chain
        _enqueue(workflow, following, None, chain=rest)


def _enqueue(workflow: Workflow, signature: Any, argument: str | None, **options: Any) -> None:
    try:
        current_app.signature(signature).apply_async(
            (argument,),
            parent_id=workflow.task_id,
            root_id=workflow.root_id,
            # What the other priorities' lists are called depends on the publisher's settings.
            priority=0,
            **options,
        )
    except kombu.exceptions.OperationalError:
        raise
    except Exception:
        logger.exception("What follows task %r cannot be enqueued", workflow.task_id[:255])
