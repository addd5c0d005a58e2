"""Real deliveries to each SDK's example receiver, through a rotation."""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner
from payment_webhooks import sign
from payment_webhooks.cli import pwh

from testbed import Process, Redis, find_program, payment, wait_until

SDKS = Path(__file__).parents[2] / "sdks"


def build(folder, *command):
    result = subprocess.run(command, cwd=SDKS / folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def python(scratch):
    return [sys.executable, "example/receiver.py"]


def node(scratch):
    if not (SDKS / "node" / "node_modules" / "express").exists():
        build("node", find_program("npm", "npm"), "ci")
    return [find_program("node", "nodejs"), "example/receiver.mjs"]


def go(scratch):
    build("go", find_program("go", "golang"), "build", "-o", scratch / "receiver", "./example")
    return [scratch / "receiver"]


def java(scratch):
    build("java", find_program("mvn", "maven"), "-q", "compile")
    classes = os.pathsep.join(["target/classes", "target/example/gson.jar"])
    return [find_program("java", "default-jdk"), "-cp", classes, "example/Receiver.java"]


@pytest.fixture(scope="module")
def service(open_stack):
    """The examples serve plain HTTP. An hour between attempts keeps a refusal there to be seen."""
    variables = {"WEBHOOKS_ALLOW_HTTP": "true", "WEBHOOKS_RETRY_DELAYS": "3600"}
    with Redis() as redis, open_stack(redis, **variables) as stack:
        stack.start("web", "dispatcher", release=False)
        yield stack


@pytest.fixture(params=[python, node, go, java])
def deploy(request, tmp_path):
    """`deploy(secret)` starts the example with that secret, and returns it with its URL."""
    language, numbers = request.param.__name__, count()
    command = request.param(tmp_path)

    def deploy(secret):
        variables = {
            "WEBHOOK_SECRETS": secret,
            "BIND_ADDRESS": "127.0.0.1",
            "PORT": "0",
            "PYTHONPATH": "src",
            "PYTHONUNBUFFERED": "1",
            "RECEIVER_DATABASE": str(tmp_path / "receiver.sqlite3"),
            "RECEIVER_FOLDER": str(tmp_path / "handled"),
        }
        environment = os.environ | variables
        environment.pop("DJANGO_SETTINGS_MODULE", None)
        log = tmp_path / f"{next(numbers)}.log"
        process = Process(language, command, log, cwd=SDKS / language, env=environment)
        running.callback(process.kill)
        process.wait_ready(lambda: port_of(process))
        return process, f"http://127.0.0.1:{port_of(process)}/webhooks"

    with ExitStack() as running:
        yield deploy


def port_of(receiver):
    found = re.search(r"listening on 127\.0\.0\.1 port (\d+)\s", receiver.log())
    return found and found[1]


def handled_by(receiver):
    return re.findall(r"^handled (\S+) payment\.captured$", receiver.log(), re.MULTILINE)


def answers_to(merchant, event):
    """The status that each delivery of the event got."""

    def attempts():
        deliveries = merchant.deliveries(event_id=event)
        made = [merchant.get(f"/deliveries/{one['id']}")["attempts"] for one in deliveries]
        return all(made) and made

    return [made[0]["status_code"] for made in wait_until(attempts, interval=0.1)]


def accepted(merchant, event):
    return all(200 <= status < 300 for status in answers_to(merchant, event))


def test_the_example_receiver_follows_a_rotation(service, deploy):
    merchant = service.platform.create_merchant()
    endpoint = merchant.create_endpoint("https://not-deployed-yet.example/webhooks")
    route = f"/endpoints/{endpoint['id']}"
    old, url = deploy(endpoint["secret"])
    merchant.patch(route, url=url)
    before = merchant.publish()
    assert accepted(merchant, before)

    # During the overlap, a receiver that knows either secret will do.
    secret = merchant.post(f"{route}/rotate-secret")["secret"]
    during = merchant.publish()
    assert accepted(merchant, during)
    new, url = deploy(secret)
    merchant.patch(route, url=url)
    after = merchant.publish()
    assert accepted(merchant, after)

    merchant.post(f"/events/{after}/redeliver")
    assert len(answers_to(merchant, after)) == 2
    assert accepted(merchant, after)
    assert merchant.post(f"{route}/test", event_type="payment.captured")["ok"]

    # With no overlap, the secret that the receiver knows stops signing.
    merchant.post(f"{route}/rotate-secret", overlap_seconds=0)
    assert answers_to(merchant, merchant.publish()) == [400]

    assert (handled_by(old), handled_by(new)) == ([before, during], [after])


def test_the_example_receiver_passes_the_audit_without_acting(deploy):
    secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
    receiver, url = deploy(secret)

    result = CliRunner().invoke(pwh, ["audit", url, "--secret", secret])

    assert (result.exit_code, result.output.count("PASS")) == (0, 11), result.output
    assert handled_by(receiver) == []


def test_the_example_receiver_knows_a_duplicate_after_a_restart(deploy):
    secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
    id = str(uuid.uuid4())
    body = json.dumps(
        {"id": id, "type": "payment.captured", "data": payment()}, separators=(",", ":")
    )
    handled = []
    for _ in range(2):
        receiver, url = deploy(secret)
        with requests.Session() as session:
            session.trust_env = False
            assert session.post(url, body, headers=sign(body, secret), timeout=30).ok
        handled += handled_by(receiver)
        receiver.kill()

    assert handled == [id]
