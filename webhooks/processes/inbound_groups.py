"""Gathering each provider's requests into groups, so that they share statements and a commit.

A provider has one group in progress, in one of Django's threads, while its next one gathers. So an
idle provider waits for nothing, and a slow one holds up no other.
"""

import asyncio
from collections import deque
from concurrent.futures import Executor

from django import db
from django.http import HttpResponse

from webhooks.contract.refusals import Overloaded
from webhooks.inbound import receiving
from webhooks.inbound.rejections import Rejected
from webhooks.inbound.schemes import Incoming

GROUP = 200
MOST_WAITING = 1000

Request = Incoming | Rejected


class InboundGroups:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._waiting: dict[str, deque[tuple[Request, asyncio.Future[HttpResponse]]]] = {}
        # The event loop keeps only a weak reference to a task.
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def answer(self, provider: str, request: Request) -> HttpResponse:
        if provider not in self._waiting:
            self._waiting[provider] = deque()
            self._tasks[provider] = asyncio.create_task(self._work_through(provider))
        if len(self._waiting[provider]) >= MOST_WAITING:
            raise Overloaded("Too many of this provider's requests are waiting. Send it again.")
        answer: asyncio.Future[HttpResponse] = asyncio.get_running_loop().create_future()
        self._waiting[provider].append((request, answer))
        return await answer

    async def _work_through(self, provider: str) -> None:
        waiting, loop = self._waiting[provider], asyncio.get_running_loop()
        while waiting:
            group = [waiting.popleft() for _ in range(min(len(waiting), GROUP))]
            work = loop.run_in_executor(
                self._executor, _answer_all, provider, [r for r, _ in group]
            )
            await asyncio.wait([work])
            for index, (_, answer) in enumerate(group):
                if answer.cancelled():
                    continue
                if error := work.exception():
                    answer.set_exception(error)
                else:
                    answer.set_result(work.result()[index])
        del self._waiting[provider], self._tasks[provider]


def _answer_all(provider: str, requests: list[Request]) -> list[HttpResponse]:
    db.close_old_connections()
    return receiving.answer_all(provider, requests)
