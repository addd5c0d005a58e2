"""Giving a sender requests directly, with no dispatcher."""

import queue

from webhooks.contract.message import Message
from webhooks.transport.exchange import Request

MESSAGE = Message("6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f", "payment.captured", 1, b"{}")


def exchanges(sender, targets, message=MESSAGE):
    """Send to all of them at once, and return how each ended, in their order."""
    answers = [queue.SimpleQueue() for _ in targets]
    sender.send([Request(to, message, each.put) for to, each in zip(targets, answers, strict=True)])
    return [each.get(timeout=30) for each in answers]
