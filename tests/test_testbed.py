"""The testbed's own promises, on which other tests and the fault drills rely."""

import smtplib
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import requests

from testbed import Answer, Close, MissingProgramError, Postgres, find_program, wait_until
from testbed.ports import free_port
from testbed.postgres import query
from testbed.stack import CHECKOUT


@pytest.fixture
def session(ca):
    with requests.Session() as session:
        session.trust_env = False
        session.verify = str(ca.bundle)
        yield session


def test_a_receiver_follows_its_script_on_one_connection(receiver, session):
    receiver.answer(500, Answer(201, {"X-Shop": "open"}, b"thanks"))

    answers = [session.post(receiver.url(host="localhost"), data=b"hello") for _ in range(3)]

    assert [answer.status_code for answer in answers] == [500, 201, 201]
    assert (answers[1].headers["X-Shop"], answers[1].text) == ("open", "thanks")
    assert {(r.body, r.server_name, r.tls_version, r.connection) for r in receiver.requests} == {
        (b"hello", "localhost", "TLSv1.3", 1)
    }


def test_a_receiver_can_close_without_answering(receiver, session):
    receiver.answer(Close())
    with pytest.raises(requests.ConnectionError):
        session.post(receiver.url())
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [("expired", "expired"), ("wrong_name", "match"), ("unknown_issuer", "local issuer")],
)
def test_each_bad_certificate_has_the_flaw_it_is_named_for(
    ca, make_receiver, session, flaw, complaint
):
    with pytest.raises(requests.exceptions.SSLError, match=complaint):
        session.post(make_receiver(getattr(ca, flaw)()).url())


def test_a_mailbox_comes_back_on_its_port(mailbox):
    mailbox.stop()
    mailbox.start()
    with smtplib.SMTP("127.0.0.1", mailbox.port, "localhost") as smtp:
        smtp.sendmail("us@platform.example", "shop@merchant.example", "Subject: Hello\r\n\r\nText")
    assert [mail["Subject"] for mail in mailbox.messages("shop@merchant.example")] == ["Hello"]


def test_a_failed_wait_shows_its_condition():
    arrived = []
    with pytest.raises(AssertionError, match=r"lambda: arrived.*last saw \[\]"):
        wait_until(lambda: arrived, timeout=0)


def test_a_missing_program_says_how_to_get_it():
    with pytest.raises(MissingProgramError, match="apt-get install its-package"):
        find_program("no-such-program", "its-package")


@pytest.mark.postgresql
def test_postgresql_keeps_committed_rows_through_a_crash():
    with Postgres() as server:
        url = server.create_database()
        query(url, "CREATE TABLE kept AS SELECT 7")
        server.crash()
        server.start()
        assert query(url, "SELECT * FROM kept") == [(7,)]
        assert "automatic recovery" in server.process.log()
    assert not server.folder.exists()


@pytest.mark.postgresql
def test_servers_go_away_when_their_owner_is_killed():
    script = (
        "import os, testbed; redis = testbed.Redis().__enter__();"
        "print(redis.process.pid, redis.folder, flush=True); input(); os.kill(os.getpid(), 9)"
    )
    find_program("redis-server", "redis-server")
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        pid, folder = owner.stdout.readline().decode().split()
        server = psutil.Process(int(pid))
        owner.communicate(b"\n")

    wait_until(lambda: not Path(folder).exists())
    assert not server.is_running() or server.status() == psutil.STATUS_ZOMBIE


def test_a_port_with_no_listener_yet_is_not_given_to_another_process():
    port = free_port()
    rival = (
        f"from testbed import ports; ports._RANGE = range({port}, {port + 1}); ports.free_port()"
    )

    asked = subprocess.run(
        [sys.executable, "-c", rival], cwd=CHECKOUT, capture_output=True, text=True, check=False
    )

    assert "Found no free loopback port" in asked.stderr
    socket.create_server(("127.0.0.1", port)).close()
