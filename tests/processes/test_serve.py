import signal
import socket

import psutil
import pytest

from testbed import Stack, wait_until

pytestmark = pytest.mark.acceptance


@pytest.fixture
def stack(ca):
    variables = {"WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.0/8", "WEBHOOKS_CA_BUNDLE": str(ca.bundle)}
    with Stack(variables) as stack:
        stack.procfile["serve"] = "python manage.py serve"
        yield stack


@pytest.fixture
def migrated(open_embedded_stack):
    with open_embedded_stack() as stack:
        stack.procfile["serve"] = "python manage.py serve"
        yield stack


def serve(stack):
    """Returns the process and its descendants, once all four are up."""
    process = stack.add("serve", wait=False)
    banners = {" ready.": 2, "beat: Starting": 1, "Booting worker": 1}
    process.wait_ready(lambda: all(process.log().count(b) >= n for b, n in banners.items()))
    return process, process.family()[1:]


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def test_serve_migrates_delivers_and_stops_everything_on_sigterm(stack, receiver):
    process, children = serve(stack)
    merchant = stack.platform.create_merchant()
    merchant.create_endpoint(receiver.url())
    merchant.publish()
    receiver.wait_for(1)

    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0
    wait_until(lambda: not alive(children))
    assert "Traceback" not in process.log()


def test_when_one_process_dies_serve_names_it_and_stops_the_others(migrated):
    process, children = serve(migrated)
    next(child for child in children if "beat" in child.cmdline()).kill()

    assert process.wait() == 1
    assert "The beat process ended by signal 9" in process.log()
    wait_until(lambda: not alive(children))


def test_no_process_outlives_a_serve_that_is_killed(migrated):
    process, children = serve(migrated)
    process.send_signal(signal.SIGKILL)
    try:
        wait_until(lambda: not alive(children), explain=process.tail)
    finally:
        for child in alive(children):
            child.kill()


def test_a_port_in_use_is_reported_before_anything_starts(stack):
    with socket.create_server(("127.0.0.1", int(stack.environment["PORT"]))):
        process = stack.add("serve", wait=False)
        assert process.wait() == 1
    [line] = process.log().splitlines()
    assert "is in use" in line


@pytest.mark.parametrize(
    ("flag", "complaint"), [("--once", "with --demo"), ("--dem", "unrecognized arguments")]
)
def test_a_flag_that_is_not_quite_the_demo_starts_nothing(stack, flag, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        stack.manage("serve", flag)
