"""The audit log of the running service: through `pwh`, and in the web process's log."""

import json

from click.testing import CliRunner
from payment_webhooks.cli import pwh
from payment_webhooks.client import PlatformClient

from testbed import wait_until


def test_pwh_goes_on_from_its_cursor_and_each_entry_is_a_log_line(stack, merchant, tmp_path):
    variables = {"PAYMENT_WEBHOOKS_URL": stack.url, "PAYMENT_WEBHOOKS_KEY": stack.platform.key}

    def run(*options):
        arguments = ["audit-log", "--merchant", merchant.id, "--action", "payload.read", *options]
        result = CliRunner().invoke(pwh, arguments, env=variables, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout.splitlines()

    def collect():
        return list(map(json.loads, run("--json", "--cursor-file", str(tmp_path / "cursor"))))

    first, second = (str(merchant.publish()) for _ in range(2))
    with PlatformClient(stack.platform.key, stack.url) as platform:
        platform.get_platform_event(first)
        [entry] = collect()
        platform.get_platform_event(second)

    assert entry["target"] == first
    assert ([each["target"] for each in collect()], collect()) == ([second], [])
    [line] = run("--event", second.upper(), "--since", "1h")
    assert f"payload.read  {second}" in line
    assert len(run("--csv")) == 3
    wait_until(lambda: f'"audit": {{"id": {entry["id"]}, ' in stack["web"].log())
