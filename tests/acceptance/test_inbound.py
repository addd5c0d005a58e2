"""From a provider's request to a merchant's server or another service, through real processes."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import requests

from testbed import wait_until
from testbed.process import Process
from tests.inbound.senders import CAPTURED, Sender, payment_intent

SET_UP = """
from merchants.audit import COMMAND_LINE as actor
from webhooks.inbound import keyring, providers
from webhooks.inbound.models import Provider, Rule

for name, scheme, key_id, secret, rule in {!r}:
    provider = providers.save(Provider(name=name, scheme=scheme), actor)
    keyring.add(provider, secret, actor, key_id=key_id)
    providers.save_rule(Rule(provider=provider, event_type="*", **rule), actor)
"""
LEDGER = """
import json, pathlib, celery
app = celery.Celery(broker={!r})

@app.task(name="ledger.book")
def book(**arguments):
    pathlib.Path("booked").write_text(json.dumps(arguments))
"""
STRIPE, BANK = Sender("stripe", "stripe"), Sender("bank", "rfc9421-ed25519")
RULES = {
    STRIPE: {"handler": "publish", "options": CAPTURED, "once_per": "data.object.id"},
    BANK: {"handler": "forward", "options": {"task": "ledger.book", "queue": "ledger"}},
}


@pytest.fixture(scope="module")
def post(stack):
    rows = [(s.name, s.scheme, s.key_id, s.secret, rule) for s, rule in RULES.items()]
    stack.manage("shell", "--command", SET_UP.format(rows))

    def post(delivery, *, chunked=False):
        with requests.Session() as session:
            session.trust_env = False
            body = iter([delivery.body]) if chunked else delivery.body
            url = stack.url + delivery.path
            return session.post(url, body, headers=delivery.headers, timeout=30).status_code

    return post


def test_stripes_event_reaches_the_merchant_once_as_payment_captured(post, merchant, receiver):
    merchant.create_endpoint(receiver.url())
    delivery = STRIPE.sign(payment_intent(id="pi_1", metadata={"merchant": merchant.id}))

    def until_acknowledged(_):
        wait_until(lambda: post(delivery) == 200)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(until_acknowledged, range(6)))

    event = json.loads(receiver.wait_for(1)[0].body)
    assert event["type"] == "payment.captured"
    assert event["data"] == {"payment_id": "pi_1", "amount": 4999, "currency": "EUR"}
    assert len(merchant.deliveries()) == 1


def test_a_chunked_rfc_9421_request_is_run_by_another_services_worker(
    post, stack, broker, tmp_path
):
    (tmp_path / "ledger.py").write_text(LEDGER.format(broker.url()))
    command = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "ledger",
        "worker",
        "-Q",
        "ledger",
        "-P",
        "solo",
    ]
    worker, booked = (
        Process("ledger", command, tmp_path / "log", cwd=tmp_path, env={}),
        tmp_path / "booked",
    )
    origin = f"http://localhost:{stack.environment['PORT']}"
    delivery = BANK.sign(payment_intent("evt_1"), origin=origin)
    try:
        wait_until(lambda: post(delivery, chunked=True) == 200)
        arguments = json.loads(
            wait_until(lambda: booked.exists() and booked.read_text(), timeout=90)
        )
    finally:
        worker.kill()
    assert arguments["idempotency_key"] == "inbound:bank:evt_1"
    assert arguments["body"].encode() == delivery.body


def test_rejections_reach_the_metrics_of_every_process(post, stack):
    assert {post(STRIPE.sign(age=900)) for _ in range(5)} == {400}
    line = 'webhooks_inbound_rejected_total{reason="late"} 5.0'
    wait_until(
        lambda: line in stack.platform.request("GET", f"{stack.url}/metrics").text, interval=0.5
    )


def test_a_malformed_trailer_is_the_senders_fault_and_not_ours(post, stack):
    with closing(HTTPConnection(stack.url.removeprefix("http://"), timeout=30)) as connection:
        body = b"2\r\n{}\r\n0\r\nnot a header\r\n\r\n"
        connection.request("POST", "/v1/inbound/stripe", body, {"Transfer-Encoding": "chunked"})
        assert connection.getresponse().status == 400
