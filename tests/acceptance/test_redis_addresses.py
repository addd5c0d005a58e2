"""What REDIS_URL can name: a server behind TLS, and not a cluster."""

import subprocess
from contextlib import contextmanager

import pytest

from testbed import Redis, free_port, payment, wait_until
from tests.acceptance.deliveries import wait_for_delivery

ENQUEUE = "from celery import current_app as app; app.send_task('webhooks.publish', kwargs={!r})"


@contextmanager
def behind_tls(certificate, folder):
    file = folder / "redis.pem"
    certificate.private_key_and_cert_chain_pem.write_to_path(str(file))
    with serving(file) as server_and_url:
        yield server_and_url


@contextmanager
def serving(file):
    """Yields the server, which also has a plain port for the test's own use, and its TLS URL."""
    port = free_port()
    tls = ("--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file)
    with Redis(*tls, "--tls-auth-clients", "no") as server:
        yield server, f"rediss://127.0.0.1:{port}/0"


def test_celery_and_the_rate_limiter_both_trust_a_private_root(open_stack, ca, receiver, tmp_path):
    with (
        behind_tls(ca.issue(), tmp_path) as (redis, url),
        open_stack(redis, REDIS_URL=url, REDIS_CA_BUNDLE=str(ca.bundle)) as stack,
    ):
        stack.start(release=False)
        merchant = stack.platform.create_merchant()
        merchant.create_endpoint(receiver.url())
        merchant.post("/verify")
        stack.manage("shell", "--command", ENQUEUE.format(merchant.event(data=payment())))

        receiver.wait_for(2)
        assert redis.command("KEYS", "webhooks:rate:replays:*")
        assert "unavailable" not in stack.logs()


@pytest.mark.parametrize("fault", ["unknown_issuer", "wrong_name"])
def test_a_bad_certificate_gets_no_command_and_sending_goes_on(
    open_stack, ca, receiver, tmp_path, fault
):
    with (
        behind_tls(getattr(ca, fault)(), tmp_path) as (redis, url),
        open_stack(redis, REDIS_URL=url, REDIS_CA_BUNDLE=str(ca.bundle)) as stack,
    ):
        others = [stack.add(name, wait=False) for name in ("dispatcher", "worker", "beat")]
        stack.add("web")
        merchant = stack.platform.create_merchant()
        merchant.create_endpoint(receiver.url())

        wait_for_delivery(merchant, merchant.publish(), attempts=1)
        for process in (*others, stack["web"]):
            process.wait_ready(lambda log=process.log: "certificate verify failed" in log())
        assert redis.command("DBSIZE") == 0
        with pytest.raises(RuntimeError, match="set REDIS_CA_BUNDLE"):
            stack.manage("check", "--deploy", "--fail-level", "WARNING")


@pytest.mark.parametrize(
    ("name", "query", "trusted"),
    [
        ("IP:127.0.0.1", "", True),
        ("DNS:another.test", "?ssl_check_hostname=false", True),
        ("DNS:another.test", "?ssl_cert_reqs=none", False),
    ],
)
def test_a_self_signed_certificate_works_as_the_guide_says(
    open_stack, tmp_path, name, query, trusted
):
    file = tmp_path / "redis.pem"
    subject = ("-subj", "/CN=redis", "-addext", f"subjectAltName={name}")
    key = ("-newkey", "rsa:2048", "-nodes", "-keyout", file)
    subprocess.run(["openssl", "req", "-x509", *subject, *key, "-out", file], check=True)

    with (
        serving(file) as (redis, url),
        open_stack(
            redis, REDIS_URL=url + query, REDIS_CA_BUNDLE=str(file) if trusted else None
        ) as stack,
    ):
        stack.start("web", "worker", release=False)
        merchant = stack.platform.create_merchant()
        stack.manage("shell", "--command", ENQUEUE.format(merchant.event(data=payment())))

        wait_until(lambda: merchant.all("/events"), interval=0.1)


@pytest.mark.parametrize("database", [0, 1])
def test_a_cluster_is_refused_at_the_start(open_stack, database):
    with (
        Redis("--cluster-enabled", "yes", "--cluster-port", free_port()) as redis,
        open_stack(redis, REDIS_URL=redis.url(database)) as stack,
    ):
        worker = stack.add("worker", wait=False)

        assert worker.wait(timeout=90) == 1
        assert "REDIS_URL names a Redis Cluster" in worker.log()
