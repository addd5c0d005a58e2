"""A real OpenID provider: npm's `oidc-provider`, run by `openid_provider/server.js`."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import requests

from testbed.ports import free_port
from testbed.process import Process
from testbed.programs import find_program
from testbed.throwaway import Throwaway

SOURCE = Path(__file__).with_name("openid_provider")


class OpenIdProvider(Throwaway):
    """It has one client, which must use PKCE and may come back to any of `callback_urls`.

    It listens on 127.0.0.2, which for a browser's cookies is another site than 127.0.0.1.
    """

    process: Process
    client_id = "payment-webhooks"
    client_secret = "8Q~a.b_c-d+e/f=0123456789abcdefghijklmnop"

    def __init__(self, *callback_urls: str) -> None:
        super().__init__()
        self.issuer = f"http://127.0.0.2:{free_port()}"
        client = {
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "redirect_uris": callback_urls,
        }
        self._settings: dict[str, Any] = {"issuer": self.issuer, "client": client, "people": {}}

    @property
    def environment(self) -> dict[str, str]:
        return {
            "WEBHOOKS_OIDC_ISSUER": self.issuer,
            "WEBHOOKS_OIDC_CLIENT_ID": self.client_id,
            "WEBHOOKS_OIDC_CLIENT_SECRET": self.client_secret,
        }

    def set_person(self, subject: str, **claims: object) -> None:
        self._settings["people"][subject] = claims
        self._write_settings()

    def alter_id_tokens(self, signature: str = "", **claims: object) -> None:
        """`signature` is "another key", "none" or "no token". With no arguments they are sound."""
        self._settings["id_token"] = {"signature": signature, "claims": claims or None}
        self._write_settings()

    def log_in(self, authorization_url: str, subject: str) -> str:
        """Do at the provider what a browser would, and return the URL that it sends us back to."""
        with requests.Session() as browser:
            browser.trust_env = False
            form = browser.get(authorization_url, timeout=30)
            assert form.ok, form.text
            sent = browser.post(form.url, {"sub": subject}, allow_redirects=False, timeout=30)
            back = browser.get(sent.headers["Location"], allow_redirects=False, timeout=30)
            return back.headers["Location"]

    def start(self) -> None:
        """Each start has a new signing key, and publishes no other."""
        command = [find_program("node", "nodejs"), "server.js", "settings.json"]
        self.process = Process("provider", command, self._folder / "log", cwd=self._folder)
        self._cleanup.callback(self.process.kill)
        self.process.wait_ready(lambda: "Listening." in self.process.log())

    def stop(self) -> None:
        self.process.kill()

    def rotate_key(self) -> None:
        self.stop()
        self.start()

    def _write_settings(self) -> None:
        (self._folder / "settings.json").write_text(json.dumps(self._settings))

    def _open(self) -> None:
        self._folder = self._make_folder()
        shutil.copytree(SOURCE, self._folder, dirs_exist_ok=True)
        options = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--silent"]
        subprocess.run([find_program("npm", "npm"), "ci", *options], cwd=self._folder, check=True)
        self.alter_id_tokens()
        self.start()
