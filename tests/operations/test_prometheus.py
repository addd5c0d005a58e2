"""The files in `ops/` and the guide, against `promtool` and the service's own metrics."""

import re
import subprocess

import yaml

from testbed import find_program
from testbed.stack import CHECKOUT
from webhooks.operations import alerts, metrics

PROMETHEUS = CHECKOUT / "ops" / "prometheus"
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
GUIDE = "".join((CHECKOUT / "docs" / name).read_text() for name in ("alerts.md", "metrics.md"))


def promtool(*arguments, input=b""):
    command = [find_program("promtool", "prometheus"), *arguments]
    result = subprocess.run(command, cwd=PROMETHEUS, input=input, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def test_the_rules_fire_as_their_tests_say():
    promtool("test", "rules", "alerts.test.yml")


def test_the_example_configuration_is_valid():
    promtool("check", "config", "--syntax-only", "prometheus.yml")


def test_the_metrics_follow_prometheus_conventions(db):
    promtool("check", "metrics", input=metrics.exposition())


def test_every_alert_has_a_rule_an_email_a_test_and_a_section_in_the_guide():
    summaries = {rule["alert"]: rule["annotations"]["summary"] for rule in RULES}
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    fired = {c["alertname"] for test in tests for c in test["alert_rule_test"] if c["exp_alerts"]}

    assert set(summaries) == fired == set(re.findall(r"^## (Webhooks\w+)$", GUIDE, re.M))
    # Only something outside can tell of these.
    del summaries["WebhooksMetricsMissing"], summaries["WebhooksEmailStuck"]
    assert summaries == {alert.name: alert.summary for alert in (alerts.STORAGE, *alerts.ALERTS)}


def test_the_guide_lists_every_metric(db):
    served = re.findall(r"^# TYPE (\w+)", metrics.exposition().decode(), re.M)

    assert set(re.findall(r"^\| `(webhooks_\w+)", GUIDE, re.M)) == set(served)
