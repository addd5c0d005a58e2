"""etcd, the API's server and, if asked for, the controllers. There is no scheduler or kubelet."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any

import requests

from testbed import conda
from testbed.authority import Authority
from testbed.ports import free_port
from testbed.process import Process
from testbed.stack import CHECKOUT
from testbed.throwaway import Throwaway

CHART = CHECKOUT / "ops" / "helm" / "payment-webhooks"
NAMESPACE = "payments"
# The API of each kind of object that is not in the core one.
_APIS = {"deployments": "apis/apps/v1", "jobs": "apis/batch/v1"}
_CONTROLLERS = "deployment,replicaset,job,garbagecollector,disruption"


def helm_program() -> Path:
    """Its major version is that in the variable TESTBED_HELM, or else 4."""
    return conda.fetch(f"kubernetes-helm={os.environ.get('TESTBED_HELM', '4')}") / "helm"


class ControlPlane(Throwaway):
    """Its one namespace refuses pods that break the "restricted" Pod Security Standard."""

    def __init__(self, *, controllers: bool = False) -> None:
        super().__init__()
        self._controllers, self._token, self.port = controllers, secrets.token_hex(), free_port()
        self._session = requests.Session()
        self._session.trust_env = False

    def request(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """A path with no leading slash is in the namespace, as in `pods/NAME/status`."""
        if not path.startswith("/"):
            path = f"/{_APIS.get(path.partition('/')[0], 'api/v1')}/namespaces/{NAMESPACE}/{path}"
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        return self._session.request(
            method,
            f"https://127.0.0.1:{self.port}{path}",
            json=body,
            params=query,
            headers={
                "Authorization": f"Bearer {self._token}",
                "Content-Type": f"application/{kind}",
            },
            verify=self.ca.bundle,
            timeout=30,
        )

    def call(self, method: str, path: str, body: object = None, **query: object) -> Any:
        response = self.request(method, path, body, **query)
        if not response.ok:
            raise AssertionError(f"{method} {path}: {response.status_code} {response.text}")
        return response.json()

    def helm(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [helm_program(), *map(str, arguments), f"--namespace={NAMESPACE}"],
            env={"HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig)},
            capture_output=True,
            text=True,
            check=False,
        )

    def _open(self) -> None:
        self._programs = conda.fetch("kubernetes-server", "etcd")
        self.folder, self.ca = self._make_folder(), self._cleanup.enter_context(Authority())
        self._write_credentials()
        self._start_api_server(self._start_etcd())
        policy = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": policy}})
        self.call("POST", "serviceaccounts", {"metadata": {"name": "default"}})
        if self._controllers:
            options = f"--kubeconfig={self.kubeconfig}", f"--controllers={_CONTROLLERS}"
            self._start(
                "kube-controller-manager", *options, "--leader-elect=false", "--secure-port=0"
            )

    def _write_credentials(self) -> None:
        certificate = self.ca.issue()
        certificate.private_key_pem.write_to_path(self.folder / "key.pem")
        certificate.cert_chain_pems[0].write_to_path(self.folder / "certificate.pem")
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        server = f"https://127.0.0.1:{self.port}"
        cluster = {"server": server, "certificate-authority": str(self.ca.bundle)}
        configuration = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig = self.folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(configuration))

    def _start_etcd(self) -> str:
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd: str) -> None:
        server = self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            # A loopback address can be advertised only if the server keeps no endpoints of its own.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--tls-cert-file=certificate.pem",
            "--tls-private-key-file=key.pem",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=key.pem",
            "--service-account-signing-key-file=key.pem",
        )
        server.wait_ready(self._is_ready, timeout=180)

    def _is_ready(self) -> bool:
        try:
            return self.request("GET", "/readyz").ok
        except requests.RequestException:
            return False

    def _start(self, name: str, *options: str) -> Process:
        command, log = [self._programs / name, *options], self.folder / f"{name}.log"
        process = Process(name, command, log, cwd=self.folder, env={})
        self._cleanup.callback(process.kill)
        return process
