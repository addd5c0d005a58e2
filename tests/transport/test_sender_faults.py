"""A fault inside the sender ends no process, and every request still gets exactly one answer."""

import threading
from dataclasses import replace

import pycurl
import pytest

from merchants import audit
from testbed import Answer, Hang, wait_until
from tests.transport.calls import MESSAGE
from webhooks.contract.refusals import Busy
from webhooks.endpoints.targets import target_of
from webhooks.health import pings
from webhooks.transport import resolver
from webhooks.transport.exchange import Request
from webhooks.transport.transfer import Transfer


@pytest.fixture
def send(sender):
    """Sends a request, and returns the list to which each of its outcomes is added."""

    def send(target):
        outcomes = []
        sender.send([Request(target, MESSAGE, lambda exchange: outcomes.append(exchange.outcome))])
        return outcomes

    return send


def ended(outcomes):
    wait_until(lambda: outcomes, "the request to end")
    return outcomes


def fail(*arguments, **options):
    raise RuntimeError("a fault")


def test_a_fault_interrupts_a_ping_and_the_next_one_is_sent(endpoint, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Transfer, "result", fail)
        with pytest.raises(Busy):
            pings.verify(audit.SYSTEM, endpoint)

    assert pings.verify(audit.SYSTEM, endpoint).attempt.ok


@pytest.mark.parametrize("flaw", [{"keys": ()}, {"url": "https://shop.test/\0"}])
@pytest.mark.usefixtures("long_attempts")
def test_a_request_that_cannot_be_sent_interrupts_no_other(endpoint, receiver, send, flaw):
    gate, target = threading.Event(), target_of(endpoint)
    receiver.answer(Answer(gate=gate))
    sound = send(target)
    receiver.wait_for(1)

    flawed = ended(send(replace(target, **flaw)))
    gate.set()

    assert (ended(sound), flawed) == (["delivered"], ["interrupted"])


def test_a_caller_that_fails_on_its_answer_is_called_once(endpoint, sender, send):
    calls = []

    sender.send([Request(target_of(endpoint), MESSAGE, lambda answer: fail(calls.append(answer)))])

    assert ended(send(target_of(endpoint))) == ["delivered"]
    assert [answer.outcome for answer in ended(calls)] == ["delivered"]


def test_a_fault_of_the_thread_answers_every_request_until_it_can_start_afresh(
    endpoint, make_endpoint, receiver, names, send, monkeypatch, caplog
):
    names["slow.test"] = None
    receiver.answer(Hang(), 200)
    target = target_of(endpoint)
    open_requests = [send(target_of(make_endpoint(receiver.url(host="slow.test")))), send(target)]
    receiver.wait_for(1)

    with monkeypatch.context() as broken:
        broken.setattr(pycurl, "CurlMulti", fail)
        broken.setattr(resolver.Resolver, "addresses", fail)
        for outcomes in open_requests:
            ended(outcomes)
        meanwhile = ended(send(target))

    wait_until(lambda: ended(send(target)) == ["delivered"], "the sender to recover")
    assert [*open_requests, meanwhile] == [["interrupted"]] * 3
    assert "The sender failed" in caplog.text
