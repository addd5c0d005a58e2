"""One pod's container as a real process, confined as its specification asks. It needs root.

bubblewrap builds its file system: this machine's Python, a checkout in /app as the Dockerfile has
it, and the pod's volumes. It shares the machine's network and process ids, and has no limits.
"""

import base64
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from testbed import conda
from testbed.kubernetes.control_plane import NAMESPACE, ControlPlane
from testbed.process import Process

# What the Dockerfile copies.
IN_THE_IMAGE = ("config", "merchants", "webhooks", "manage.py", "Procfile")
# The user that it adds, as lines of these files in /etc.
_IMAGES_ACCOUNT = {
    "passwd": "webhooks:x:10001:10001::/home/webhooks:/bin/sh\n",
    "group": "webhooks:x:10001:\n",
}
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix)


class Container(Process):
    def __init__(
        self, plane: ControlPlane, pod: Any, checkout: Path, address: str, folder: Path
    ) -> None:
        self._plane, self._pod, self._folder = plane, pod, folder
        [self.spec] = pod["spec"]["containers"]
        self._security = pod["spec"]["securityContext"] | self.spec["securityContext"]
        folder.mkdir()
        command = [
            conda.fetch("bubblewrap") / "bwrap",
            *self._file_system(checkout),
            *self._account(),
            *self.spec["command"],
            *self.spec.get("args", ()),
        ]
        environment = self._environment(address)
        super().__init__(pod["metadata"]["name"], command, folder / "log", env=environment)

    def main_process(self) -> psutil.Process | None:
        """bubblewrap's child."""
        return next(iter(self.family()[1:]), None)

    def terminate(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if process := self.main_process():
                process.send_signal(signal.SIGTERM)

    def _file_system(self, checkout: Path) -> list[str]:
        options = ["--dev", "/dev", "--proc", "/proc", "--chdir", "/app"]
        for mount in self.spec["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            options += [
                "--dir",
                mount["mountPath"],
                kind,
                self._volume(mount["name"]),
                mount["mountPath"],
            ]
        for path in _SYSTEM:
            options += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
        for name, entry in _IMAGES_ACCOUNT.items():
            (self._folder / name).write_text(entry)
            options += ["--ro-bind", str(self._folder / name), f"/etc/{name}"]
        options += ["--dir", "/app"]
        for name in IN_THE_IMAGE:
            options += ["--ro-bind", str(checkout / name), f"/app/{name}"]
        return (
            [*options, "--remount-ro", "/"] if self._security["readOnlyRootFilesystem"] else options
        )

    def _account(self) -> list[str]:
        user, group = self._security["runAsUser"], self._security["runAsGroup"]
        options = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        if self._security["capabilities"]["drop"] == ["ALL"]:
            options += ["--bounding-set=-all", "--inh-caps=-all"]
        return (
            options if self._security["allowPrivilegeEscalation"] else [*options, "--no-new-privs"]
        )

    def _volume(self, name: str) -> str:
        [volume] = [each for each in self._pod["spec"]["volumes"] if each["name"] == name]
        files = {}
        if "secret" in volume:
            files = self._secret(volume["secret"]["secretName"])
        elif "projected" in volume:
            path = f"serviceaccounts/{self._pod['spec']['serviceAccountName']}/token"
            token = self._plane.call("POST", path, {"spec": {}})["status"]["token"]
            root = self._plane.ca.bundle.read_text()
            files = {"token": token, "namespace": NAMESPACE, "ca.crt": root}
        folder = self._folder / name
        folder.mkdir()
        folder.chmod(0o777)
        for file, text in files.items():
            (folder / file).write_text(text)
        return str(folder)

    def _environment(self, address: str) -> dict[str, str]:
        variables = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": "/home/webhooks",
            "PYTHONUNBUFFERED": "1",
            "HOST": address,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self._plane.port),
        }
        for source in self.spec["envFrom"]:
            variables |= self._secret(source["secretRef"]["name"])
        for each in self.spec["env"]:
            if reference := each.get("valueFrom", {}).get("secretKeyRef"):
                variables[each["name"]] = self._secret(reference["name"])[reference["key"]]
            else:
                variables[each["name"]] = each.get("value", "").replace("$$", "$")
        return variables

    def _secret(self, name: str) -> dict[str, str]:
        data = self._plane.call("GET", f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
