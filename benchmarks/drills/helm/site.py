"""A cluster with the chart's prerequisites, two images, and a steady stream of events."""

import json
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

import requests

from testbed import (
    Authority,
    Merchant,
    Outbox,
    Platform,
    Postgres,
    Receiver,
    Redis,
    Stack,
    free_port,
    production_environment,
)
from testbed.kubernetes.container import IN_THE_IMAGE
from testbed.kubernetes.control_plane import CHART, ControlPlane
from testbed.kubernetes.node import Node
from testbed.stack import CHECKOUT
from testbed.throwaway import Throwaway

RELEASE = "shop"
PUBLIC_URL = "https://webhooks.example.com"
# The time between events, by each of HTTP and the outbox.
INTERVAL_SECONDS = 0.2

# The next release's migration.
_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("webhooks", "{last}")]
    operations = [
        migrations.RunSQL("CREATE TABLE drill AS SELECT clock_timestamp() AS migrated_at"),
        migrations.RunSQL("INSERT INTO webhooks_dataformat (number) VALUES ({format})"),
    ]
"""


class Site(Throwaway):
    """The image `old` is this checkout. `new` adds a migration and a format, and `broken` is `new`
    with a web process that cannot start."""

    def __init__(self) -> None:
        super().__init__()
        self.offered: list[str] = []
        self.failed_calls: list[str] = []
        self._stopping = threading.Event()

    def helm(self, command: str, tag: str, *options: str) -> subprocess.CompletedProcess[str]:
        values = f"--values={self._folder / 'values.json'}"
        return self.plane.helm(command, RELEASE, CHART, values, f"--set=image.tag={tag}", *options)

    def start_load(self) -> None:
        self._key = self.stack.platform.key
        self._merchant = self._platform().create_merchant()
        self._merchant.create_endpoint(self.receiver.url())
        self._load = threading.Thread(target=self._offer, args=[self._merchant])
        self._load.start()
        self._cleanup.callback(self.stop_load)

    def stop_load(self) -> None:
        self._stopping.set()
        self._load.join()

    def _platform(self) -> Platform:
        """It takes the pods in turn, as the Service would."""
        pods = self.node.serving("web")
        return Platform(
            f"http://{pods[len(self.offered) // 2 % len(pods)].address}:{self._port}", self._key
        )

    def _offer(self, merchant: Merchant) -> None:
        while not self._stopping.wait(INTERVAL_SECONDS):
            call, row = merchant.event(), merchant.event()
            self.offered += [call["data"]["payment_id"], row["data"]["payment_id"]]
            self.outbox.insert(row)
            try:
                self._platform().post("/events", **call)
            except (AssertionError, ZeroDivisionError, requests.RequestException) as error:
                self.failed_calls.append(f"{time.time():.0f}: {error!r}")

    def _open(self) -> None:
        start = self._cleanup.enter_context
        self._folder, self._port = self._make_folder(), free_port()
        postgres, ca = start(Postgres({"max_connections": 300})), start(Authority())
        self.outbox, self.receiver = Outbox(postgres), start(Receiver(ca.issue()))
        settings = production_environment(postgres.create_database(), start(Redis()).url(), ca)
        # It runs no process, and is for commands and queries.
        self.stack = start(Stack(settings | {"WEBHOOKS_PUBLIC_URL": PUBLIC_URL}))
        self.plane = start(ControlPlane(controllers=True))
        secrets = {
            "webhooks": settings | {"WEBHOOKS_CA_BUNDLE": "/roots/root.pem"},
            "outboxes": {"WEBHOOKS_OUTBOX_URLS": self.outbox.url},
            "roots": {"root.pem": ca.bundle.read_text()},
        }
        for name, data in secrets.items():
            self.plane.call("POST", "secrets", {"metadata": {"name": name}, "stringData": data})
        (self._folder / "values.json").write_text(json.dumps(self._values()))
        images = {f"webhooks:{tag}": self._image(tag) for tag in ("old", "new", "broken")}
        self.node = start(Node(self.plane, images))

    def _values(self) -> dict[str, object]:
        hosts = [f"127.0.1.{number}" for number in range(1, 100)]
        return {
            "image": {"repository": "webhooks"},
            "existingSecret": "webhooks",
            "port": self._port,
            "settings": {"WEBHOOKS_PUBLIC_URL": PUBLIC_URL, "ALLOWED_HOSTS": hosts},
            "worker": {"replicas": 1},
            "outbox": {"enabled": True, "existingSecret": "outboxes", "replicas": 1},
            "volumes": [{"name": "roots", "secret": {"secretName": "roots"}}],
            "volumeMounts": [{"name": "roots", "mountPath": "/roots", "readOnly": True}],
        }

    def _image(self, tag: str) -> Path:
        folder = self._folder / tag
        folder.mkdir()
        for name in IN_THE_IMAGE:
            copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
            copy(CHECKOUT / name, folder / name)
        if tag != "old":
            migrations, formats = folder / "webhooks/migrations", folder / "webhooks/formats.py"
            last = max(migrations.glob("0*.py")).stem
            [newest] = re.findall(r"(?m)^NEWEST = (\d+)", formats.read_text())
            (migrations / "9999_drill.py").write_text(_MIGRATION.format(last=last, format=newest))
            formats.write_text(f"{formats.read_text()}\nNEWEST += 1\n")
        if tag == "broken":
            (folder / "webhooks/processes/web.py").write_text("raise SystemExit(1)")
        return folder
