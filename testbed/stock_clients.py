"""Other languages' own HTTP clients, with their default settings, driven from a test.

Each is a small program in `clients/`, which keeps its connections between calls. It reads a line
for each call, takes the body from the file `request`, writes the answer's body to the file
`answer`, and prints the status.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Literal

from testbed.api import Client
from testbed.authority import Authority
from testbed.programs import find_program
from testbed.throwaway import Throwaway

_SOURCES = Path(__file__).parent / "clients"

NAMES = ("java", "go", "node", "curl", "curl --http2")
# With its length, in chunks, or only after the server has said `100 Continue`.
Sending = Literal["sized", "chunked", "expect"]


class StockClient(Throwaway):
    """`name` is one of `NAMES`. It trusts `ca`."""

    def __init__(self, name: str, ca: Authority) -> None:
        super().__init__()
        self.name, self._ca = name, ca

    def call(
        self, api: Client, method: str, path: str, body: object = None, sending: Sending = "sized"
    ) -> tuple[int, Any]:
        """Call a route under `api.base` with `api.key`. Return the status and the answer's JSON."""
        text = "" if body is None else json.dumps(body, ensure_ascii=False)
        (self._folder / "request").write_bytes(text.encode())
        print(method, api.base + path, api.key, sending, file=self._program.stdin, flush=True)
        status = self._program.stdout.readline()
        if not status:
            raise RuntimeError(f"{self.name} failed on {method} {path}. See its standard error.")
        return int(status), json.loads((self._folder / "answer").read_bytes() or "null")

    def _open(self) -> None:
        self._folder = self._make_folder()
        trust = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE")
        self._program = subprocess.Popen(
            self._command(),
            cwd=self._folder,
            # None of the caller's other variables, which could name a proxy.
            env={"PATH": os.environ["PATH"], **dict.fromkeys(trust, str(self._ca.bundle))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._cleanup.enter_context(self._program)
        self._cleanup.callback(self._program.kill)

    def _command(self) -> list[str | Path]:
        match self.name.split():
            case ["java"]:
                self._prepare(
                    *(find_program("keytool", "default-jdk"), "-importcert", "-noprompt"),
                    *("-file", self._ca.bundle, "-keystore", "trusted", "-storepass", "testbed"),
                )
                return [
                    find_program("java", "default-jdk"),
                    "-Djavax.net.ssl.trustStore=trusted",
                    "-Djavax.net.ssl.trustStorePassword=testbed",
                    _SOURCES / "Client.java",
                ]
            case ["go"]:
                self._prepare(find_program("go", "golang"), "build", _SOURCES / "client.go")
                return [self._folder / "client"]
            case ["node"]:
                return [find_program("node", "nodejs"), _SOURCES / "client.mjs"]
            case ["curl", *options]:
                find_program("curl", "curl")
                return ["bash", _SOURCES / "client.sh", *options]
        raise ValueError(f"{self.name} is not one of {NAMES}.")

    def _prepare(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self._folder, check=True)
