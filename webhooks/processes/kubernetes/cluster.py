"""One Helm release's objects, as a pod's service account reaches them through Kubernetes' API."""

import os
from collections import Counter
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import requests
from requests.adapters import HTTPAdapter, Retry

# Where Kubernetes puts a pod's token, its namespace, and the root of the API's certificate.
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# How long one call may take.
TIMEOUT_SECONDS = 30
# Every call can be repeated. This outlasts a restart of the API's server, by about two minutes.
_RETRIES = Retry(8, backoff_factor=0.5, allowed_methods=None, status_forcelist=(429, 500, 503, 504))
# The label that says which process or job an object belongs to.
_COMPONENT = "app.kubernetes.io/component"


class Deployment(NamedTuple):
    replicas: int
    # Whether its controller has seen the newest change, and all of its pods are new and available.
    # Old pods that are still shutting down do not count against that.
    rolled_out: bool


class Cluster:
    def __init__(self, release: str) -> None:
        self._release = release
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        self._origin = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        self._namespace = (ACCOUNT / "namespace").read_text()
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy that is set for other traffic cannot reach it.
        self._session.verify = str(ACCOUNT / "ca.crt")
        self._session.mount("https://", HTTPAdapter(max_retries=_RETRIES))

    def deployments(self) -> dict[str, Deployment]:
        """By the name of their process."""
        return {_component(d): _deployment(d) for d in self._list("apis/apps/v1", "deployments")}

    def pods(self) -> Counter[str]:
        """How many of each component have not ended, including those that are shutting down."""
        return Counter(
            _component(pod)
            for pod in self._list("api/v1", "pods")
            if pod["status"].get("phase") not in ("Succeeded", "Failed")
        )

    def scale(self, process: str, replicas: int) -> None:
        path = f"deployments/{self._release}-{process}/scale"
        self._call("PATCH", "apis/apps/v1", path, json={"spec": {"replicas": replicas}})

    def delete_job(self, name: str) -> None:
        path = f"jobs/{self._release}-{name}"
        self._call("DELETE", "apis/batch/v1", path, params={"propagationPolicy": "Background"})

    def _list(self, api: str, kind: str) -> list[Any]:
        ours = f"app.kubernetes.io/name=payment-webhooks,app.kubernetes.io/instance={self._release}"
        return list(self._call("GET", api, kind, params={"labelSelector": ours}).json()["items"])

    def _call(self, method: str, api: str, path: str, **options: Any) -> requests.Response:
        # The token is read each time, because Kubernetes replaces it within the hour.
        headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        url = f"{self._origin}/{api}/namespaces/{self._namespace}/{path}"
        response = self._session.request(
            method, url, headers=headers, timeout=TIMEOUT_SECONDS, **options
        )
        if (method, response.status_code) != ("DELETE", HTTPStatus.NOT_FOUND):
            response.raise_for_status()
        return response


def _component(item: Any) -> str:
    return str(item["metadata"]["labels"].get(_COMPONENT, ""))


def _deployment(item: Any) -> Deployment:
    wanted, status = item["spec"]["replicas"], item["status"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    seen = status.get("observedGeneration", 0) >= item["metadata"]["generation"]
    return Deployment(wanted, rolled_out=seen and counts == {wanted})
