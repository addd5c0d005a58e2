"""A client for HashiCorp Vault: logging in, staying logged in, and Transit's data keys.

`hvac` would replace only the HTTP call. It does not renew tokens, and its errors lose the status
code and fail on a proxy's error body, both of which operators need to see.
"""

import base64
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import requests
from django.conf import settings
from django.views.decorators.debug import sensitive_variables

from webhooks.keys.unavailable import VaultUnavailable

TIMEOUT_SECONDS = 3
KEY_BYTES = 32


@dataclass(frozen=True)
class Access:
    address: str
    mount: str = "transit"
    token: str = field(default="", repr=False)
    role_id: str = field(default="", repr=False)
    secret_id: str = field(default="", repr=False)
    approle_mount: str = "approle"
    namespace: str = ""
    ca_bundle: str = ""

    @classmethod
    def configured(cls) -> Self:
        return cls(
            settings.VAULT_ADDR,
            settings.WEBHOOKS_VAULT_MOUNT,
            settings.VAULT_TOKEN,
            settings.VAULT_ROLE_ID,
            settings.VAULT_SECRET_ID,
            settings.WEBHOOKS_VAULT_APPROLE_MOUNT,
            settings.VAULT_NAMESPACE,
            settings.VAULT_CACERT,
        )


class Wrapped(NamedTuple):
    """A data key as it is stored: encrypted by one version of a Transit key."""

    transit_key: str
    ciphertext: str

    @property
    def version(self) -> str:
        return self.ciphertext.split(":")[1]


class TokenFacts(NamedTuple):
    policies: list[str]
    seconds_left: int  # 0 if it never expires
    renewable: bool
    lease: int  # the seconds that it was first given
    period: int  # 0 unless it was itself created as a periodic token
    maximum_age: int  # 0 unless it was itself created with one


class _Refused(VaultUnavailable):
    """Vault is up, and said no."""


class _Denied(_Refused):
    """A 403, which a dead token and a missing policy both get."""


class Vault:
    """Safe to share between threads. Every failure is a `VaultUnavailable` that names its cause."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._logging_in = threading.Lock()
        self._token = ""
        self._renew_at = math.inf
        self._full_lease = 0

    @sensitive_variables()
    def new_data_key(self, transit_key: str) -> tuple[bytes, Wrapped]:
        answer = self._transit("datakey/plaintext", transit_key, {"bits": 8 * KEY_BYTES})
        with _expecting_vaults_json():
            wrapped = Wrapped(transit_key, answer["data"]["ciphertext"])
            if not wrapped.version.startswith("v"):
                raise ValueError
            return _key_in(answer), wrapped

    @sensitive_variables()
    def unwrap(self, wrapped: Wrapped) -> bytes:
        answer = self._transit("decrypt", wrapped.transit_key, {"ciphertext": wrapped.ciphertext})
        with _expecting_vaults_json():
            return _key_in(answer)

    def token_facts(self) -> TokenFacts:
        return self._look_up(self.stay_logged_in())

    @sensitive_variables()
    def token_has_maximum_age(self) -> bool:
        """Whether a renewable token will expire however often it is renewed."""
        facts = self.token_facts()
        if facts.maximum_age or facts.period:
            return bool(facts.maximum_age)
        # A token that has its period from a role does not show it. It is told apart by renewing:
        # only a periodic token gets its usual lease, with no warning, when it asks for another.
        body = {"increment": facts.lease + 1}
        answer = self._call("POST", "auth/token/renew-self", self.stay_logged_in(), body)
        with _expecting_vaults_json():
            return bool(answer.get("warnings")) or answer["auth"]["lease_duration"] != facts.lease

    @sensitive_variables()
    def stay_logged_in(self) -> str:
        """Return a token. It is renewed once half its lease has gone; until then this is free."""
        if not self._logging_in.acquire(timeout=TIMEOUT_SECONDS):
            raise VaultUnavailable("Vault does not answer.")
        try:
            if not self._token:
                self._log_in()
            elif time.monotonic() >= self._renew_at:
                self._renew()
            return self._token
        finally:
            self._logging_in.release()

    @sensitive_variables()
    def _transit(self, action: str, transit_key: str, body: dict[str, Any]) -> Any:
        path = f"{self._access.mount}/{action}/{quote(transit_key, safe='')}"
        token = self.stay_logged_in()
        try:
            return self._call("POST", path, token, body)
        except _Denied:
            # A new login cures a dead token. For a missing policy it would only pile up tokens.
            if self._alive(token):
                raise VaultUnavailable(f"Vault's policy does not allow update on {path}.") from None
        if self._token == token:
            self._token = ""
        return self._call("POST", path, self.stay_logged_in(), body)

    @sensitive_variables()
    def _log_in(self) -> None:
        access = self._access
        if not access.role_id:
            try:
                facts = self._look_up(access.token)
            except _Denied:
                raise VaultUnavailable("Vault refuses VAULT_TOKEN. It may have expired.") from None
            self._token = access.token
            self._leased(facts.seconds_left if facts.renewable else 0)
            return
        login = {"role_id": access.role_id, "secret_id": access.secret_id}
        answer = self._call("POST", f"auth/{access.approle_mount}/login", "", login)
        with _expecting_vaults_json():
            self._full_lease = int(answer["auth"]["lease_duration"])
            self._token = str(answer["auth"]["client_token"])
        self._leased(self._full_lease)

    def _renew(self) -> None:
        try:
            answer = self._call("POST", "auth/token/renew-self", self._token, {})
        except _Refused:
            self._log_in()
            return
        with _expecting_vaults_json():
            lease = int(answer["auth"]["lease_duration"])
        # A shorter lease means that the token is near its maximum age.
        if lease < self._full_lease:
            self._log_in()
        else:
            self._leased(lease)

    def _leased(self, seconds: int) -> None:
        self._renew_at = time.monotonic() + seconds / 2 if seconds else math.inf

    @sensitive_variables()
    def _alive(self, token: str) -> bool:
        try:
            self._look_up(token)
        except _Denied:
            return False
        return True

    @sensitive_variables()
    def _look_up(self, token: str) -> TokenFacts:
        answer = self._call("GET", "auth/token/lookup-self", token)
        with _expecting_vaults_json():
            data = answer["data"]
            return TokenFacts(
                data["policies"],
                seconds_left=int(data["ttl"]),
                renewable=bool(data.get("renewable")),
                lease=int(data.get("creation_ttl", 0)),
                period=int(data.get("period", 0)),
                maximum_age=int(data.get("explicit_max_ttl", 0)),
            )

    @sensitive_variables()
    def _call(self, method: str, path: str, token: str, body: dict[str, Any] | None = None) -> Any:
        access = self._access
        if not access.address:
            raise VaultUnavailable("Some secrets are protected by Vault, and VAULT_ADDR is unset.")
        headers = {"X-Vault-Token": token, "X-Vault-Namespace": access.namespace}
        try:
            with requests.Session() as session:
                # Neither a proxy from the environment nor a redirect's host may see the token.
                session.trust_env = False
                response = session.request(
                    method,
                    f"{access.address}/v1/{path}",
                    json=body,
                    headers={name: value for name, value in headers.items() if value},
                    timeout=TIMEOUT_SECONDS,
                    verify=access.ca_bundle or True,
                    allow_redirects=False,
                )
        except requests.exceptions.SSLError:
            raise VaultUnavailable("TLS to Vault failed. Check VAULT_CACERT.") from None
        except requests.Timeout:
            raise VaultUnavailable("Vault does not answer.") from None
        except OSError:
            raise VaultUnavailable(f"Vault cannot be reached at {access.address}.") from None
        if response.status_code != HTTPStatus.OK:
            raise _failure(response, path)
        with _expecting_vaults_json():
            return response.json()


def _failure(response: requests.Response, path: str) -> VaultUnavailable:
    status = response.status_code
    try:
        said = " ".join(" ".join(response.json()["errors"]).split())[:200]
    except (ValueError, KeyError, TypeError):
        said = ""
    if status == HTTPStatus.SERVICE_UNAVAILABLE and "sealed" in said:
        return VaultUnavailable("Vault is sealed.")
    if response.is_redirect:
        return VaultUnavailable("Vault redirects us. Point VAULT_ADDR at its active node.")
    kind = {400: _Refused, 403: _Denied}.get(status, VaultUnavailable)
    return kind(f"Vault answered {status} to {path}{f': {said}' if said else ''}.")


@contextmanager
def _expecting_vaults_json() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise VaultUnavailable("The answer from VAULT_ADDR is not one that Vault gives.") from None


@sensitive_variables()
def _key_in(answer: Any) -> bytes:
    key = base64.b64decode(answer["data"]["plaintext"], validate=True)
    if len(key) != KEY_BYTES:
        raise ValueError
    return key
