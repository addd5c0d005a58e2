"""Hand the event to another service's Celery task."""

import re
from typing import Any

from webhooks.contract.refusals import Invalid
from webhooks.inbound import relay
from webhooks.inbound.handlers.handler import Handler, register
from webhooks.inbound.models import Forward, Receipt
from webhooks.messaging import wakeups

_NAME = re.compile(r"[A-Za-z][\w.:-]{0,254}", re.ASCII)


@register("forward")
class ForwardToTask(Handler):
    task: str
    queue: str = "celery"

    def check(self) -> None:
        for field, name in (("task", self.task), ("queue", self.queue)):
            if not _NAME.fullmatch(name):
                raise Invalid("must be a name of letters, digits and . _ - :", field)
            # Our workers would run one of our tasks with a stranger's data, and drop any other.
            if name.partition(".")[0] == "webhooks":
                raise Invalid("belongs to this service. Name one of the receiving service.", field)

    def change(self, receipt: Receipt) -> str:
        return f"{receipt.event_type} to {self.task}"

    def run(self, receipt: Receipt, event: dict[str, Any], body: bytes) -> str:
        Forward.objects.create(
            receipt=receipt, task=self.task, queue=self.queue, body=body.decode()
        )
        wakeups.after_commit(relay.TASK)
        return f"Queued for {self.task}."
