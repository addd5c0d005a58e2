"""The runbook's own commands, against real processes. `WRONG_EVENTS` sets the incident's size."""

import csv
import json
import os
import re
import subprocess
from datetime import UTC, datetime

import pytest

from testbed import Redis, wait_until
from testbed.programs import find_program
from testbed.stack import CHECKOUT

WRONG = int(os.environ.get("WRONG_EVENTS", "40"))
# The first block only sets the reader's own variables.
_, STOP, *REST = re.findall(
    r"```sh\n(.*?)```", (CHECKOUT / "docs/wrong-events.md").read_text(), re.S
)


@pytest.fixture(scope="module")
def stack(open_stack):
    """A stop on a whole type would hold up the tests that share a stack."""
    find_program("curl", "curl"), find_program("jq", "jq")
    with Redis() as redis, open_stack(redis) as stack:
        stack.start(release=False)
        yield stack


def test_the_runbook_keeps_wrong_events_back_and_lists_who_has_them(stack, make_receiver, tmp_path):
    quick, slow = make_receiver(), make_receiver()
    shop, slow_shop, poller = (stack.platform.create_merchant() for _ in range(3))
    shop.create_endpoint(quick.url())
    slow_shop.create_endpoint(slow.url(), rate_limit=5)
    good = {shop.publish()}
    variables = {
        "URL": stack.url,
        "KEY": stack.platform.key,
        "TYPE": "payment.captured",
        "SINCE": f"{datetime.now(UTC):%FT%T.%fZ}",
    }

    def run(commands):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **variables}
        bash = ["bash", "-e", "-o", "pipefail", "-c", commands]
        done = subprocess.run(
            bash,
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def received():
        return {request.json()["id"] for request in (*quick.requests, *slow.requests)}

    before = [*shop.publish_many(WRONG // 5), *slow_shop.publish_many(WRONG // 2)]
    polled = poller.publish_many(3)
    cursor = poller.get("/feed")["cursor"]
    wait_until(lambda: len(quick.requests) > WRONG // 5)
    # Each run is a new shell, which needs the function and the id that the first step made.
    first_step = run(f"{STOP}\ndeclare -f api\ndeclare -p STOP")
    stopped = [*poller.publish_many(2), *shop.publish_many(WRONG - len(before) - 5)]
    good.add(shop.publish(type="payment.failed"))
    wait_until(lambda: good <= received())

    listing, *later = REST
    *newest, until = run(f"{first_step}\n{listing}\ndeclare -p UNTIL").splitlines()
    assert json.loads(newest[0])["id"] == stopped[-1]
    good.add(shop.publish())
    print(run("\n".join([first_step, until, *later])))

    wait_until(lambda: good <= received())
    assert json.loads((tmp_path / "preview.json").read_text())["events"] == WRONG
    assert stack.platform.get("/stops")["results"] == []
    assert not received() & set(stopped)
    assert poller.get("/feed", cursor=cursor)["results"] == []
    assert [each.deliveries(status="PENDING") for each in (slow_shop, poller)] == [[], []]
    with (tmp_path / "recipients.csv").open(encoding="utf-8-sig") as file:
        listed = {(row["event_id"], row["how"]) for row in csv.DictReader(file)}
    assert listed == {(id, "delivered") for id in received() - good} | {
        (id, "feed") for id in polled
    }
