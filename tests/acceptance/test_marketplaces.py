"""The commands of docs/marketplaces.md, the Python client and `pwh`, against real processes."""

import json
import os
import re
import subprocess
from contextlib import ExitStack

from payment_webhooks import client as api
from payment_webhooks import verify

from testbed import wait_until
from testbed.programs import find_program
from testbed.stack import CHECKOUT
from tests.acceptance.test_command_line import Terminal

COMMANDS = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/marketplaces.md").read_text(), re.S)


def test_the_documented_commands_feed_a_marketplace_and_a_ledger(stack, merchant, receiver):
    find_program("curl", "curl")
    seller = stack.platform.create_merchant()
    variables = {"URL": stack.url, "PLATFORM_KEY": stack.platform.key, "MERCHANT_KEY": merchant.key}

    def run(command):
        command = re.sub(r"https://(\w+)\.example/webhooks", receiver.url(r"/\1"), command)
        command = command.replace("seller-1", seller.id).replace('"bazaar"', f'"{merchant.id}"')
        assert re.findall(r"https?://([^:/]+)", command) in ([], ["127.0.0.1"])
        environment = {"PATH": os.environ["PATH"], **variables}
        return json.loads(subprocess.check_output(["bash", "-c", command], env=environment))

    changed, market, ledger = map(run, COMMANDS)
    with api.PlatformClient(stack.platform.key, stack.url) as platform:
        try:
            id = seller.publish()
            for path, endpoint in ("/bazaar", market), ("/ledger", ledger):
                [request] = receiver.wait_for(1, path)
                event = verify(request.body, request.headers, endpoint["secret"])
                assert (event["id"], event["merchantid"]) == (id, seller.id)
        finally:
            # It would get the events of every other test that shares this stack.
            platform.for_merchant("/platform").delete_endpoint(ledger["id"])
    assert changed["parent"] == merchant.id


def test_the_python_client_and_pwh(stack, merchant, receiver, tmp_path):
    with api.PlatformClient(stack.platform.key, stack.url) as platform, ExitStack() as cleanup:
        pwh, id = Terminal(stack, merchant, tmp_path, cleanup), f"seller-of-{merchant.id}"
        platform.create_merchant(id, name="Seller", email="s@example.com", parent=merchant.id)
        assert platform.update_merchant(id, name="Renamed")["parent"] == merchant.id
        assert [child["id"] for child in platform.list_merchants(parent=merchant.id)] == [id]
        assert pwh.json("endpoints", "add", receiver.url(), "--children")["children"]
        pwh("endpoints", "disable")
        merchant.publish(merchant=id)

        assert platform.update_merchant(id, parent=None)["parent"] is None

        wait_until(lambda: merchant.deliveries(status="CANCELLED"))
        assert id in pwh("deliveries")
        assert pwh.json("deliveries")[0]["reason"] == "parent_changed"
