"""Answering providers' requests in groups, with a queue for each provider, in Django's threads."""

import asyncio
from concurrent.futures import Executor
from typing import NamedTuple

from django import db
from django.http import HttpResponse

from webhooks.contract.refusals import Overloaded
from webhooks.inbound import receiving
from webhooks.inbound.rejections import Rejected
from webhooks.inbound.schemes import Incoming
from webhooks.sql.groups import Groups

# The most requests in one group.
GROUP = 200
# The most of one provider's requests that may wait for a group.
MOST_WAITING = 1000


class _Call(NamedTuple):
    request: Incoming | Rejected
    answer: asyncio.Future[HttpResponse]


class InboundGroups:
    def __init__(self, executor: Executor) -> None:
        self._groups = Groups(executor, _receive, _pass_to_event_loop)

    async def answer(self, provider: str, request: Incoming | Rejected) -> HttpResponse:
        if self._groups.waiting(provider) >= MOST_WAITING:
            raise Overloaded("Too many of this provider's requests are waiting. Send it again.")
        call = _Call(request, asyncio.get_running_loop().create_future())
        self._groups.add(provider, call, share=1 / GROUP)
        return await call.answer


def _receive(provider: str, calls: list[_Call]) -> list[HttpResponse]:
    db.close_old_connections()
    return receiving.answer_all(provider, [call.request for call in calls])


def _pass_to_event_loop(calls: list[_Call], responses: list[HttpResponse] | Exception) -> None:
    calls[0].answer.get_loop().call_soon_threadsafe(_resolve, calls, responses)


def _resolve(calls: list[_Call], responses: list[HttpResponse] | Exception) -> None:
    for index, (_, answer) in enumerate(calls):
        if answer.cancelled():
            continue
        if isinstance(responses, Exception):
            answer.set_exception(responses)
        else:
            answer.set_result(responses[index])
