"""Waiting for dispatchers that have joined or left to settle."""

from testbed import Stack, wait_until
from webhooks.contract.shards import SHARDS


def wait_until_shared_out(stack: Stack, dispatchers: int) -> None:
    def shared_out() -> bool:
        held = [len(own) for (own,) in stack.query("SELECT shards FROM webhooks_lease")]
        return len(held) == dispatchers and sum(held) == SHARDS and max(held) - min(held) <= 1

    wait_until(shared_out, "the shards to be shared out", timeout=60, interval=0.2)
