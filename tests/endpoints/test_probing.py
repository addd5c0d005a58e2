"""`import_endpoints --probe`, and the column that answers what it most often finds."""

import socket
from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.utils import timezone

from merchants.models import Merchant
from testbed import Authority, Proxy
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.contract import outcomes
from webhooks.models import Endpoint
from webhooks.transport import handshakes

pytestmark = pytest.mark.usefixtures("loopback")


def export(*rows, columns="url"):
    """Each row is of a merchant of its own, which is named for its line."""
    lines = (f"{n},Shop,a@example.com,secret-of-number-{n},{row}" for n, row in enumerate(rows, 2))
    return "\n".join([f"merchant,name,email,secret,{columns}", *lines])


def test_each_failure_is_reported_by_its_line_with_its_cause(
    run, receiver, make_receiver, ca, closed_port, names, settings, monkeypatch, capsys
):
    monkeypatch.setattr(outcomes, "ATTEMPT_SECONDS", 2)
    settings.WEBHOOKS_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    guarded = make_receiver(address="127.0.0.2")
    names["inside.example"] = ["127.0.0.2"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        causes = {
            make_receiver(tls12_only=True).url(): "does not offer TLS 1.3",
            make_receiver(ca.expired()).url(): "has expired",
            make_receiver(ca.wrong_name()).url(): "not for the name",
            make_receiver(ca.unknown_issuer()).url(): "issuer is not trusted",
            f"https://127.0.0.1:{closed_port()}/": "was refused",
            f"https://127.0.0.1:{silent.getsockname()[1]}/": "in the TLS handshake",
            "https://gone.example/": "could not be resolved",
            guarded.url(host="inside.example"): "not a public address",
        }

        report = run(export(*causes, receiver.url("/a"), receiver.url("/b")), "--probe")

    *lines, reached, created, failed = report.splitlines()
    for number, (line, cause) in enumerate(zip(lines, causes.values(), strict=True), 2):
        assert line.startswith(f"Line {number}: ")
        assert cause in line
    assert reached == "Reached 2 of 10 endpoints."
    assert created.startswith("Created 2 merchants and 2 endpoints.")
    assert failed == "Failed: 8 rows could not be imported."
    assert (receiver.connections, receiver.requests, guarded.connections) == (1, [], 0)
    assert "10/10" in capsys.readouterr().err


def test_a_dry_run_probes_more_rows_than_fit_at_once_and_stores_nothing(
    run, make_receiver, monkeypatch
):
    monkeypatch.setattr(handshakes, "AT_ONCE", 2)
    receivers = [make_receiver() for _ in range(5)]

    report = run(export(*(each.url() for each in receivers)), "--probe", "--dry-run")

    assert report.startswith("Reached 5 of 5 endpoints.\nWould create 5 merchants")
    assert "Failed" not in report
    assert [each.connections for each in receivers] == [1] * 5
    assert not Merchant.objects.existing().exists()


def test_without_the_option_nothing_is_reached(run, receiver):
    run(export(receiver.url()))

    assert receiver.connections == 0


def test_it_goes_through_the_proxy(run, receiver, make_receiver, settings):
    old = make_receiver(tls12_only=True)
    with Proxy() as proxy:
        settings.WEBHOOKS_EGRESS_PROXY = proxy.url

        report = run(export(receiver.url(), old.url()), "--probe")

        assert set(proxy.tunnels()) == {f"127.0.0.1:{each.port}" for each in (receiver, old)}
    assert report.startswith("Line 3: The server does not offer TLS 1.3")
    assert "Reached 1 of 2" in report
    assert receiver.requests == []


def test_a_fault_of_ours_is_not_laid_on_the_endpoint(
    run, receiver, closed_port, settings, monkeypatch
):
    monkeypatch.setattr(handshakes, "RETRY_SECONDS", 0)
    settings.WEBHOOKS_EGRESS_PROXY = f"http://127.0.0.1:{closed_port()}"

    report = run(export(receiver.url()), "--probe")

    assert "Line 2: The egress proxy could not be reached. The fault seems to be on our" in report
    assert "Reached 0 of 1" in report


def test_a_disabled_row_is_reported_and_imported(run, closed_port):
    report = run(export(f"https://127.0.0.1:{closed_port()}/,no", columns="url,enabled"), "--probe")

    assert "It is disabled, so that can wait." in report
    assert "Failed" not in report
    assert Endpoint.objects.get().status == "DISABLED"


def test_an_endpoint_that_exists_is_probed_as_it_is_now(run, make_receiver, receiver):
    private = Authority()
    file = export(make_receiver(private.issue()).url(), receiver.url())
    run(file)
    endpoints.delete(OWNER, Endpoint.objects.get(merchant="3"))

    report = run(file, "--probe")

    assert "It has been imported already." in report
    assert report.endswith("Failed: 1 endpoint could not be reached.")
    root = private.root.cert_pem.bytes().decode()
    endpoints.update(OWNER, Endpoint.objects.get(merchant="2"), trusted_root=root)
    assert run(file, "--probe").startswith("Reached 1 of 1 endpoint.\n")


def test_a_date_in_the_file_gives_only_that_row_tls_1_2(
    run, make_receiver, settings, publish, dispatch
):
    old, last_day = make_receiver(tls12_only=True), timezone.now().date() + timedelta(days=90)
    file = export(
        f"{old.url()},{last_day} 00:00:00",
        f"{old.url()},",
        f"{old.url()},31/12/2030",
        columns="url,TLS_1_2_until",
    )
    assert "Line 2: tls_1_2_until: cannot be set, because" in run(file, "--dry-run")
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True

    report = run(file, "--probe")

    assert report.startswith("Line 3: The server does not offer TLS 1.3")
    assert "Line 4: tls_1_2_until: must be a date" in report
    publish(merchant=Endpoint.objects.get(tls_1_2_until=last_day).merchant)
    dispatch()
    assert [request.tls_version for request in old.requests] == ["TLSv1.2"]
    later = file.replace(str(last_day), str(last_day + timedelta(days=1)))
    assert f"although it is on TLS 1.2 until {last_day}" in run(later, "--dry-run")
    assert "looks like tls_1_2_until" in run(file.replace("TLS_1_2_until", "TLS 1.2 until"))
