import base64
import os
import subprocess
import sys

import pytest
from django.core.checks import run_checks

from testbed.stack import CHECKOUT

# None of these servers exists, which the check must not hold against them.
SOUND = {
    "DATABASE_URL": "postgresql://webhooks@127.0.0.1:1/webhooks",
    "REDIS_URL": "redis://127.0.0.1:1/0",
    "SECRET_KEY": base64.b64encode(os.urandom(48)).decode(),
    "WEBHOOKS_ENCRYPTION_KEYS": base64.b64encode(os.urandom(32)).decode(),
    "WEBHOOKS_PUBLIC_URL": "https://webhooks.example.com",
    "EMAIL_URL": "smtp+tls://user:password@127.0.0.1:1",
    "DEFAULT_FROM_EMAIL": "webhooks@example.com",
    "WEBHOOKS_OPS_EMAILS": "oncall@example.com",
    "WEBHOOKS_ALLOWED_NETWORKS": "10.20.0.0/16",
}
DEVELOPMENT = {
    "WEBHOOKS_ALLOW_HTTP": "true",
    "WEBHOOKS_ALLOWED_NETWORKS": "0.0.0.0/0",
    "ALLOWED_HOSTS": "*",
    "WEBHOOKS_RETRY_DELAYS": "1,2,3",
    "WEBHOOKS_SUNSET_NOTICE_DAYS": "0",
    "WEBHOOKS_DEMO": "true",
}


@pytest.fixture
def check(tmp_path):
    def run(variables):
        return subprocess.run(
            [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"],
            cwd=CHECKOUT,
            env={"WEBHOOKS_DATA_DIR": str(tmp_path), **variables},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_a_sound_production_set_up_passes(check):
    result = check(SOUND)

    assert result.returncode == 0, result.stderr


def test_a_redis_that_cannot_be_reached_is_not_reported_as_checked(check):
    assert "Redis cannot be reached, so its settings were not checked" in check(SOUND).stderr


def test_one_development_setting_is_enough_to_fail(check):
    result = check(SOUND | {"WEBHOOKS_ALLOW_HTTP": "true"})

    assert result.returncode == 1
    assert "HINT: Unset WEBHOOKS_ALLOW_HTTP." in result.stderr
    assert result.stderr.count("(webhooks.W") == 1


def test_each_development_setting_has_a_hint_that_names_it(check):
    hints = "".join(line for line in check(DEVELOPMENT).stderr.splitlines() if "HINT" in line)

    at_fault = {*SOUND, *DEVELOPMENT} - {"SECRET_KEY", "WEBHOOKS_ENCRYPTION_KEYS"}
    assert {name for name in at_fault if name not in hints} == set()


def test_a_bundle_that_would_fail_only_when_first_used_is_found(check, tmp_path):
    (tmp_path / "roots.pem").write_text("not a certificate")
    bundle = str(tmp_path / "roots.pem")

    result = check(SOUND | {"WEBHOOKS_CA_BUNDLE": bundle})

    assert "HINT: Point WEBHOOKS_CA_BUNDLE at" in result.stderr


def test_a_bundle_of_certificates_passes(check, ca):
    assert check(SOUND | {"WEBHOOKS_CA_BUNDLE": str(ca.bundle)}).returncode == 0


@pytest.fixture
def redis_warnings(redis_server, settings):
    def run(**configuration):
        with redis_server.client() as client:
            for name, value in configuration.items():
                client.config_set(name.replace("_", "-"), value)
        settings.REDIS_URL = redis_server.url()
        found = run_checks(tags=["security"], include_deployment_checks=True)
        return [warning.id for warning in found if warning.id.startswith("webhooks.W2")]

    return run


def test_a_redis_that_may_evict_queued_events_is_found(redis_warnings):
    assert redis_warnings(appendonly="yes", maxmemory="100mb", maxmemory_policy="noeviction") == []
    assert redis_warnings(maxmemory_policy="allkeys-lru") == ["webhooks.W201"]
    assert redis_warnings(maxmemory_policy="volatile-lru") == ["webhooks.W201"]


def test_a_redis_that_keeps_nothing_on_disk_is_found(redis_warnings):
    assert redis_warnings(save="", appendonly="no") == ["webhooks.W202"]
    assert redis_warnings(appendonly="yes") == []


def test_a_redis_that_may_lose_the_latest_events_is_found(redis_warnings):
    assert redis_warnings(save="60 1", appendonly="no") == ["webhooks.W202"]
    assert redis_warnings(appendonly="yes", appendfsync="no") == ["webhooks.W203"]


def test_a_redis_fails_the_check_only_while_it_shows_its_settings(check, redis_server):
    variables = SOUND | {"REDIS_URL": redis_server.url()}
    assert "Redis keeps nothing on disk" in check(variables).stderr

    with redis_server.client() as client:
        client.execute_command("ACL", "SETUSER", "default", "-config")
    hidden = check(variables)
    assert hidden.returncode == 0
    assert "its settings were not checked" in hidden.stdout + hidden.stderr

    redis_server.freeze()
    assert check(variables).returncode == 0
