"""A stand-in for the scheduler and a kubelet, for machines that have no container engine.

It starts each pod's container on a loopback address of its own, asks its probes until they pass,
reports its status, and stops it as a kubelet does. A container that exits is not restarted.
"""

import itertools
import subprocess
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from testbed.kubernetes.container import Container
from testbed.kubernetes.control_plane import ControlPlane
from testbed.throwaway import Throwaway

# How often pods are listed and probed, whatever their probes ask for.
POLL_SECONDS = 0.3


@dataclass
class Pod:
    component: str
    image: str
    address: str
    container: Container
    deleted: threading.Event = field(default_factory=threading.Event)
    ready: bool = False
    started_at: float = field(default_factory=time.time)
    ended_at: float | None = None
    exit_status: int | None = None


class Node(Throwaway):
    def __init__(self, plane: ControlPlane, images: Mapping[str, Path]) -> None:
        """`images` has the checkout that stands for each image."""
        super().__init__()
        self._plane, self._images = plane, images
        self._pods: dict[str, Pod] = {}
        self._addresses = (f"127.0.1.{number}" for number in itertools.count(1))
        self._closing = threading.Event()
        self._work: list[Future[None]] = []

    def pods(self, *components: str) -> list[Pod]:
        """All that it has run, oldest first."""
        pods = list(self._pods.values())
        return [pod for pod in pods if not components or pod.component in components]

    def serving(self, component: str) -> list[Pod]:
        """Those that a Service would send traffic to."""
        return [pod for pod in self.pods(component) if pod.ready and not pod.deleted.is_set()]

    def _open(self) -> None:
        self._folder = self._make_folder()
        self._cleanup.callback(lambda: [work.result() for work in self._work])
        self._threads = self._cleanup.enter_context(ThreadPoolExecutor(100))
        self._cleanup.callback(self._closing.set)
        self._work.append(self._threads.submit(self._watch))

    def _watch(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            for item in self._plane.call("GET", "pods")["items"]:
                metadata = item["metadata"]
                if metadata["uid"] not in self._pods:
                    self._start(item)
                elif "deletionTimestamp" in metadata:
                    self._pods[metadata["uid"]].deleted.set()

    def _start(self, item: Any) -> None:
        metadata, image = item["metadata"], item["spec"]["containers"][0]["image"]
        # Only a pod that is on a node is given time to shut down.
        binding = {"metadata": {"name": metadata["name"]}, "target": {"name": "stand-in"}}
        if self._plane.request("POST", f"pods/{metadata['name']}/binding", binding).ok:
            address, folder = next(self._addresses), self._folder / metadata["name"]
            container = Container(self._plane, item, self._images[image], address, folder)
            pod = Pod(metadata["labels"]["app.kubernetes.io/component"], image, address, container)
            self._pods[metadata["uid"]] = pod
            self._work.append(self._threads.submit(self._run, pod, item))

    def _run(self, pod: Pod, item: Any) -> None:
        container = pod.container
        try:
            self._report(pod, "Running")
            while container.running and not pod.deleted.wait(POLL_SECONDS):
                if self._closing.is_set():
                    return
                if not pod.ready and _passes_probes(pod):
                    pod.ready = True
                    self._report(pod, "Running")
            if container.running:
                _shut_down(container, item["spec"]["terminationGracePeriodSeconds"])
        finally:
            container.kill()
        pod.ready, pod.ended_at, pod.exit_status = False, time.time(), container.wait()
        if item["spec"]["restartPolicy"] == "Never":
            self._report(pod, "Failed" if pod.exit_status else "Succeeded")
        else:
            self._report(pod, "Running")
        while not pod.deleted.wait(POLL_SECONDS):
            if self._closing.is_set():
                return
        self._plane.request("DELETE", f"pods/{container.name}", gracePeriodSeconds=0)

    def _report(self, pod: Pod, phase: str) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        ready = {"type": "Ready", "status": str(pod.ready), "lastTransitionTime": now}
        status: dict[str, Any] = {"phase": phase, "conditions": [ready]}
        if pod.exit_status is not None:
            state = {"terminated": {"exitCode": pod.exit_status, "finishedAt": now}}
            status["containerStatuses"] = [{"name": pod.component, "state": state}]
        self._plane.request("PATCH", f"pods/{pod.container.name}/status", {"status": status})


def _passes_probes(pod: Pod) -> bool:
    spec = pod.container.spec
    ports = {port["name"]: port["containerPort"] for port in spec.get("ports", ())}
    for probe in (value["httpGet"] for name, value in spec.items() if name.endswith("Probe")):
        with closing(HTTPConnection(pod.address, ports[probe["port"]], timeout=10)) as connection:
            try:
                connection.request("GET", probe["path"])
                if connection.getresponse().status != 200:
                    return False
            except (OSError, HTTPException):
                return False
    return True


def _shut_down(container: Container, grace_seconds: int) -> None:
    deadline = time.monotonic() + grace_seconds
    if pre_stop := container.spec.get("lifecycle", {}).get("preStop"):
        subprocess.run(pre_stop["exec"]["command"], check=True)
    container.terminate()
    with suppress(AssertionError):
        container.wait(deadline - time.monotonic())
