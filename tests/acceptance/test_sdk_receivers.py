"""Real deliveries to each SDK's example receiver, through a rotation.

Each SDK is built into its package and installed elsewhere, and the example runs against that.
"""

import json
import os
import re
import shutil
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


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python(source, home):
    run(source, sys.executable, "-m", "build", "--quiet", "--outdir", home)
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "installed")
    run(home, *pip, *home.glob("*.whl"))
    version = run(home, "env", "PYTHONPATH=installed", "installed/bin/pwh", "--version")
    assert version == f"pwh {next(home.glob('*.whl')).name.split('-')[1]}\n"
    return [sys.executable, "example/receiver.py"]


def node(source, home):
    npm = find_program("npm", "npm")
    run(source, npm, "pack", "--silent", "--pack-destination", home)
    express = json.loads((source / "package.json").read_text())["devDependencies"]["express"]
    (home / "package.json").write_text("{}")
    run(home, npm, "install", "--no-audit", "--no-fund", *home.glob("*.tgz"), f"express@{express}")
    return [find_program("node", "nodejs"), "example/receiver.mjs"]


def go(source, home):
    """A Go package is its source, of which vendoring copies only what a user gets."""
    tool = find_program("go", "golang")
    run(home, tool, "mod", "init", "shop")
    run(
        home,
        tool,
        "mod",
        "edit",
        "-require=paymentwebhooks@v1.0.0",
        f"-replace=paymentwebhooks={source}",
    )
    run(home, tool, "mod", "vendor")
    run(home, tool, "build", "-mod=vendor", "-o", "receiver", "./example")
    return [home / "receiver"]


def java(source, home):
    run(source, find_program("mvn", "maven"), "--batch-mode", "-q", "-DskipTests", "package")
    jars = [shutil.copy(jar, home) for jar in source.glob("target/**/*.jar")]
    return [
        find_program("java", "default-jdk"),
        "-cp",
        os.pathsep.join(jars),
        "example/Receiver.java",
    ]


@pytest.fixture(scope="module", params=[python, node, go, java])
def installed(request, tmp_path_factory):
    """The language, the folder of a project that has installed its SDK, and the command to run."""
    language, built = (
        request.param.__name__,
        shutil.ignore_patterns("node_modules", "target", "build"),
    )
    source, home = tmp_path_factory.mktemp("source") / language, tmp_path_factory.mktemp("shop")
    shutil.copytree(SDKS / language, source, ignore=built)
    shutil.copytree(source / "example", home / "example")
    command = request.param(source, home)
    shutil.rmtree(source)
    return language, home, command


@pytest.fixture(scope="module")
def service(open_stack):
    """The examples serve plain HTTP. An hour between attempts keeps a refusal there to be seen."""
    variables = {"WEBHOOKS_ALLOW_HTTP": "true", "WEBHOOKS_RETRY_DELAYS": "3600"}
    with Redis() as redis, open_stack(redis, **variables) as stack:
        stack.start("web", "dispatcher", release=False)
        yield stack


@pytest.fixture
def deploy(installed, tmp_path):
    """`deploy(secret)` starts the example with that secret, and returns it with its URL."""
    (language, home, command), numbers = installed, count()

    def deploy(secret):
        variables = {
            "WEBHOOK_SECRETS": secret,
            "BIND_ADDRESS": "127.0.0.1",
            "PORT": "0",
            "PYTHONPATH": "installed",
            "PYTHONUNBUFFERED": "1",
            "RECEIVER_DATABASE": str(tmp_path / "receiver.sqlite3"),
            "RECEIVER_FOLDER": str(tmp_path / "handled"),
        }
        environment = os.environ | variables
        environment.pop("DJANGO_SETTINGS_MODULE", None)
        log = tmp_path / f"{next(numbers)}.log"
        process = Process(language, command, log, cwd=home, env=environment)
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
