"""The demo from start to finish."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import requests
from django.conf import settings
from django.core.management import CommandError, call_command

from webhooks.demo import HOST, certificates, logins, screen, traffic
from webhooks.demo.receiver import Arrival
from webhooks.demo.shops import Broken, Flaky, Healthy, Slow
from webhooks.models import Delivery
from webhooks.processes import listening
from webhooks.processes.supervisor import Supervisor

PATIENCE_SECONDS = 90
SAMPLE = {"payment_id": "pay_1", "order_id": "1234", "amount": 4999, "currency": "EUR"}

Found = TypeVar("Found")


def run(*, once: bool) -> None:
    try:
        with ExitStack() as cleanup:
            _run(cleanup, settings.WEBHOOKS_DATA_DIR, once=once)
    except KeyboardInterrupt:
        if once:
            raise CommandError("Stopped before the sample delivery was verified.") from None
        screen.say("\nStopped. The next run carries on with the same data.")


def _run(cleanup: ExitStack, folder: Path, *, once: bool) -> None:
    cleanup.enter_context(_only_demo_in(folder))
    with listening.listen(HOST, 0 if once else settings.PORT) as probe:
        port = probe.getsockname()[1]
    url = f"http://{HOST}:{port}"

    screen.say(f"Preparing the demo's data in {folder}")
    call_command("migrate", interactive=False, verbosity=0)
    healthy = Healthy()
    shops = [healthy, Slow(), Flaky(), Broken()]
    tls = certificates.receiver_context(folder / "authority.pem")
    receivers = {shop: cleanup.enter_context(shop.open(tls)) for shop in shops}

    screen.say("Starting web, dispatcher, worker and beat")
    log = folder / "service.log"
    variables = {"HOST": HOST, "PORT": str(port), "WEBHOOKS_CA_BUNDLE": f"{folder}/authority.pem"}
    cleanup.enter_context(_failures_explained_by(log))
    processes = cleanup.enter_context(Supervisor(variables, cleanup.enter_context(log.open("wb"))))
    keys = logins.prepare(folder / "logins.json", healthy.id)

    event_id = _publish_sample(processes, url, keys.platform_key)
    screen.sample(healthy.endpoint.url, _await_delivery(processes, healthy, event_id))
    if not once:
        screen.directions(url, keys, shops, receivers[healthy].secret, log)
        _keep_running(processes, healthy)


def _publish_sample(processes: Supervisor, url: str, platform_key: str) -> str:
    with requests.Session() as session:
        # A proxy named in the environment would not find this machine's loopback address.
        session.trust_env = False

        def healthy() -> bool:
            try:
                return session.get(f"{url}/healthz", timeout=1).ok
            except requests.RequestException:
                return False

        _wait(processes, healthy, "The web process did not answer")
        event = {"merchant": Healthy.id, "type": "payment.captured", "data": SAMPLE}
        answer = session.post(
            f"{url}/v1/platform/events",
            headers={"Authorization": f"Bearer {platform_key}", "Content-Type": "application/json"},
            data=msgspec.json.encode(event),
            timeout=PATIENCE_SECONDS,
        )
    if not answer.ok:
        raise CommandError(f"The sample payment was refused: {answer.status_code} {answer.text}")
    return str(answer.json()["id"])


def _await_delivery(processes: Supervisor, shop: Healthy, event_id: str) -> Arrival:
    def arrived() -> Arrival | None:
        return next((each for each in shop.news() if each.event["id"] == event_id), None)

    arrival = _wait(processes, arrived, "The sample payment did not arrive with a good signature")
    delivered = Delivery.objects.filter(
        event_id=event_id, endpoint=shop.endpoint, status=Delivery.Status.DELIVERED
    )
    _wait(processes, delivered.exists, "The sample delivery was not recorded")
    return arrival


def _keep_running(processes: Supervisor, shop: Healthy) -> None:
    traffic.open_with_a_rush()
    trickle = traffic.trickle()
    while True:
        next(trickle, None)
        for _ in range(10):
            processes.watch(0.1)
            for arrival in shop.news():
                if not traffic.sent(arrival):
                    screen.arrived(arrival)


def _wait(processes: Supervisor, look: Callable[[], Found | None], failure: str) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise CommandError(f"{failure} within {PATIENCE_SECONDS} s.")
        processes.watch(0.05)
    return found


@contextmanager
def _only_demo_in(folder: Path) -> Iterator[None]:
    """A second demo would point the endpoints away from the first one's receivers."""
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(
                f"A demo is already running in {folder}. "
                "Stop it, or set WEBHOOKS_DATA_DIR to another folder."
            ) from None
        yield


@contextmanager
def _failures_explained_by(log: Path) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        lines = log.read_text(errors="replace").splitlines()[-30:]
        raise CommandError("\n".join([f"{error} The end of {log}:\n", *lines])) from None
