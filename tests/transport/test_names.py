"""Name look-ups that fail or hang. The resolver is a stub, and every address is on loopback."""

import errno
import gc
import socket
import threading
import time
import weakref
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from testbed import Hang, wait_until
from tests.steps import attempts, statuses
from tests.transport.calls import MESSAGE, exchanges
from webhooks.contract import outcomes
from webhooks.endpoints.targets import target_of
from webhooks.transport import look_ups, resolver, resolver_check
from webhooks.transport import sender as sender_module
from webhooks.transport.exchange import Request

HERE = ["127.0.0.1"]
TRY_AGAIN = socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(resolver, "PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(resolver, "MISSING_SECONDS", 0.3)
    monkeypatch.setattr(resolver_check, "INTERVAL_SECONDS", 0.05)


@pytest.fixture
def receiver(make_receiver, ca):
    return make_receiver(ca.issue("*.shop.test", "127.0.0.1"))


@pytest.fixture
def at(endpoint, receiver, names):
    """Makes a target with this host, and the receiver's port."""
    target = target_of(endpoint)
    return lambda host: replace(target, host=host, literal=None, url=receiver.url(host=host))


@pytest.fixture
def send(sender, at):
    return lambda *hosts: [each.outcome for each in exchanges(sender, list(map(at, hosts)))]


def let_pass(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end, "the time to pass")


def look_up_threads():
    return {thread for thread in threading.enumerate() if thread.name == "look-up"}


def test_a_name_in_use_is_refreshed_while_its_requests_go_on(sender, at, send, names, monkeypatch):
    names["a.shop.test"] = HERE
    send("a.shop.test")
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + resolver.FOUND_SECONDS * 0.8)
    monkeypatch.setattr(resolver, "time", later)
    asked, gate = threading.Event(), threading.Event()
    monkeypatch.setattr(resolver, "look_up", lambda host: asked.set() or (gate.wait(60) and []))

    [during] = exchanges(sender, [at("a.shop.test")])

    assert (during.outcome, during.dns_ms, asked.wait(30)) == ("delivered", 0, True)
    gate.set()
    wait_until(lambda: send("a.shop.test") == ["dns"], "the new answer to be used")


@pytest.mark.parametrize("fault", [TRY_AGAIN, OSError(errno.EMFILE, "Too many open files"), None])
def test_the_last_addresses_are_used_through_a_failure(send, names, receiver, monkeypatch, fault):
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.05)
    names["a.shop.test"] = HERE
    send("a.shop.test")
    names["a.shop.test"] = fault

    for _ in range(3):
        let_pass(resolver.MISSING_SECONDS)
        assert send("a.shop.test") == ["delivered"]

    assert receiver.connections == 1


def test_a_name_that_is_gone_loses_its_addresses(send, names, monkeypatch):
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.05)
    names["a.shop.test"] = HERE
    send("a.shop.test")
    del names["a.shop.test"]
    let_pass(resolver.FOUND_SECONDS)

    assert send("a.shop.test") == ["dns"]


def test_the_last_addresses_do_not_last_for_ever(send, names, monkeypatch):
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.05)
    monkeypatch.setattr(resolver, "LAST_ADDRESSES_SECONDS", 0.05)
    names["a.shop.test"] = HERE
    send("a.shop.test")
    names["a.shop.test"] = TRY_AGAIN
    let_pass(resolver.FOUND_SECONDS)

    assert send("a.shop.test") == ["dns"]


def test_one_failed_look_up_is_tried_again_within_the_attempt(send, monkeypatch):
    faults = [TRY_AGAIN]

    def look_up(host):
        if faults:
            raise faults.pop()
        return HERE

    monkeypatch.setattr(resolver, "look_up", look_up)

    assert send("a.shop.test") == ["delivered"]


def test_when_half_of_the_names_fail_no_merchant_is_blamed(
    make_endpoint, receiver, names, publish, dispatch, caplog
):
    for number in range(8):
        names[f"{number}.shop.test"] = TRY_AGAIN if number % 2 else HERE
        make_endpoint(receiver.url(host=f"{number}.shop.test"))
    publish()

    dispatch()

    assert statuses() == {"DELIVERED": 4, "PENDING": 4}
    assert [attempt.outcome for attempt in attempts()] == ["delivered"] * 4
    assert "the fault seems ours" in caplog.text


@pytest.mark.parametrize("fault", [TRY_AGAIN, None])
def test_the_only_name_is_not_blamed_when_our_resolver_is_dead(send, names, monkeypatch, fault):
    monkeypatch.setattr(sender_module, "ATTEMPT_SECONDS", 0.8)
    names["*"] = fault

    assert send("a.shop.test") == ["interrupted"]


def test_a_failure_from_before_our_resolver_recovered_blames_nobody(send, names, monkeypatch):
    monkeypatch.setattr(resolver, "MISSING_SECONDS", 5)
    monkeypatch.setattr(resolver, "LEAST_FAILING", 3)
    names["*"] = TRY_AGAIN
    send("a.shop.test")
    del names["*"]
    names["b.shop.test"] = TRY_AGAIN
    send("b.shop.test")  # It has our resolver checked again, which now passes.

    assert send("a.shop.test") == ["interrupted"]


@pytest.mark.parametrize("fault", [TRY_AGAIN, None])
def test_a_name_that_fails_alone_is_blamed_for_its_name_servers(
    sender, at, names, monkeypatch, fault
):
    monkeypatch.setattr(sender_module, "ATTEMPT_SECONDS", 1.2)
    names["a.shop.test"] = fault

    [exchange] = exchanges(sender, [at("a.shop.test")])

    assert exchange.outcome == "dns"
    assert "name servers" in exchange.error
    assert "spelling" not in exchange.error


def test_a_name_that_is_broken_for_good_ends_as_a_dead_letter_whatever_else_fails(
    make_endpoint, names, publish, dispatch, clock, monkeypatch
):
    monkeypatch.setattr(resolver, "MISSING_SECONDS", 60)
    names["*"] = TRY_AGAIN
    make_endpoint("https://a.shop.test/")
    publish()
    dispatch()
    assert attempts() == []
    monkeypatch.setattr(resolver, "LONGEST_EXCUSE_SECONDS", 0.1)

    for seconds in (60, 15, 60, 300, 1800, 2 * 3600, 6 * 3600, 15 * 3600):
        clock.shift(seconds)
        dispatch()

    assert ([each.outcome for each in attempts()], statuses()) == (["dns"] * 8, {"DEAD": 1})


def test_a_time_out_after_a_slow_look_up_is_not_the_endpoints(
    sender, at, send, receiver, monkeypatch
):
    monkeypatch.setattr(resolver, "look_up", lambda host: let_pass(1.1) or HERE)
    receiver.answer(Hang())
    with monkeypatch.context() as patch:
        patch.setattr(outcomes, "ATTEMPT_SECONDS", 1.4)
        assert send("a.shop.test") == ["interrupted"]
    receiver.answer(200)

    [again] = exchanges(sender, [at("a.shop.test")])

    assert (again.outcome, again.dns_ms) == ("delivered", 0)


@pytest.fixture
def hang(sender, at, names):
    """Starts requests to these hosts, whose look-ups never end. Returns the list of outcomes."""

    def hang(hosts):
        ended = []
        names.update(dict.fromkeys(hosts))
        sender.send(
            [Request(at(host), MESSAGE, lambda e: ended.append(e.outcome)) for host in hosts]
        )
        return ended

    return hang


def test_slow_names_take_few_threads_and_a_known_name_still_gets_its_look_up(
    send, hang, names, monkeypatch
):
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.05)
    before = look_up_threads()
    names["a.shop.test"] = HERE
    send("a.shop.test")
    hang([f"slow-{number}.test" for number in range(2000)])
    del names["a.shop.test"]
    let_pass(resolver.FOUND_SECONDS)

    assert send("a.shop.test") == ["dns"]
    assert len(look_up_threads() - before) <= look_ups.THREADS[look_ups.Kind.NEW] + 1


def test_one_domains_slow_names_do_not_hold_up_a_new_name(send, hang, names):
    hang([f"{number}.slow.test" for number in range(2000)])
    names["a.shop.test"] = HERE

    assert send("a.shop.test") == ["delivered"]


def test_names_that_keep_failing_do_not_hold_up_a_new_name(send, hang, names):
    hosts = [f"slow-{number}.test" for number in range(400)]
    names.update(dict.fromkeys(hosts, TRY_AGAIN))
    send(*hosts)
    let_pass(resolver.MISSING_SECONDS)
    hang(hosts)
    names["a.shop.test"] = HERE

    assert send("a.shop.test") == ["delivered"]


def test_a_name_that_got_no_thread_is_not_blamed(send, hang, names, monkeypatch):
    monkeypatch.setitem(look_ups.THREADS, look_ups.Kind.NEW, 1)
    monkeypatch.setattr(resolver, "LEAST_FAILING", 3)
    monkeypatch.setattr(sender_module, "ATTEMPT_SECONDS", 0.8)
    slow = hang(["slow.test"])
    names["a.shop.test"] = HERE

    assert (send("a.shop.test"), slow) == (["interrupted"], ["dns"])


def test_a_domains_names_are_all_looked_up_while_the_sender_is_busy(monkeypatch):
    hosts, asked = [f"shop-{number}.hosted.test" for number in range(100)], []
    monkeypatch.setattr(resolver, "look_up", lambda host: asked.append(host) or ["127.0.0.1"])

    with closing(resolver.Resolver(lambda: None)) as names:
        for host in hosts:
            names.addresses(host)

        wait_until(lambda: sorted(asked) == sorted(hosts))


def test_idle_look_up_threads_end(send, monkeypatch):
    before, together = look_up_threads(), threading.Barrier(20, timeout=4)
    monkeypatch.setattr(resolver, "look_up", lambda host: [together.wait()][:0])

    assert send(*(f"shop-{number}.test" for number in range(20))) == ["dns"] * 20

    wait_until(lambda: len(look_up_threads() - before) == look_ups.SPARE_THREADS, "threads to end")


def test_names_that_nobody_asks_for_are_forgotten(monkeypatch):
    class Address:
        def __init__(self, text):
            kept.add(self)

    kept, answered = weakref.WeakSet(), threading.Semaphore(0)
    monkeypatch.setattr(resolver, "look_up", lambda host: HERE)
    monkeypatch.setattr(resolver, "ip_address", Address)
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.05)
    monkeypatch.setattr(resolver, "UNUSED_SECONDS", 0.05)
    names = resolver.Resolver(answered.release)

    def look_up(host):
        names.addresses(host)
        assert answered.acquire(timeout=30)
        names.take_answered()

    for number in range(20):
        look_up(f"{number}.test")
    let_pass(resolver.UNUSED_SECONDS)
    look_up("last.test")
    names.close()

    gc.collect()
    assert len(kept) == 1
