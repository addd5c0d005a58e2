"""The Helm chart, rendered and given to a real API server. `benchmarks.drills.helm` runs it."""

import json
import subprocess

import pytest
import yaml

from config import __version__
from testbed.kubernetes.control_plane import CHART, ControlPlane, helm_program
from testbed.stack import CHECKOUT

REQUIRED = {
    "image": {"repository": "payment-webhooks", "tag": "1"},
    "existingSecret": "webhooks",
    "settings": {"WEBHOOKS_PUBLIC_URL": "https://webhooks.example.com"},
}
EVERYTHING = REQUIRED | {
    "image": REQUIRED["image"] | {"pullSecrets": ["registry"]},
    "secretKeys": {"DATABASE_URL": {"name": "postgres-app", "key": "uri"}},
    "kafka": {"enabled": True},
    "outbox": {"enabled": True, "existingSecret": "outboxes"},
    "podLabels": {"team": "payments"},
    "podAnnotations": {"example.com/owner": "payments"},
    "nodeSelector": {"pool": "egress"},
    "tolerations": [{"key": "egress", "operator": "Exists"}],
    "volumes": [{"name": "roots", "secret": {"secretName": "roots"}}],
    "volumeMounts": [{"name": "roots", "mountPath": "/roots", "readOnly": True}],
}


def helm(*arguments, values):
    command = [helm_program(), *arguments, CHART, "--values=-"]
    given = json.dumps(values)
    return subprocess.run(command, input=given, capture_output=True, text=True, check=False)


def render(values):
    result = helm("template", "shop", "--namespace=payments", values=values)
    assert result.returncode == 0, result.stderr
    return [each for each in yaml.safe_load_all(result.stdout) if each]


def of_kind(objects, *kinds):
    chosen = (each for each in objects if each["kind"] in kinds)
    return {each["metadata"]["name"].removeprefix("shop-"): each for each in chosen}


def container(owner):
    [only] = owner["spec"]["template"]["spec"]["containers"]
    return only


def variables(owner):
    return {
        each["name"]: each.get("value") or each["valueFrom"] for each in container(owner)["env"]
    }


def with_settings(**settings):
    return REQUIRED | {"settings": REQUIRED["settings"] | settings}


@pytest.mark.parametrize("values", [REQUIRED, EVERYTHING], ids=["required", "everything"])
def test_it_passes_lint(values):
    result = helm("lint", "--strict", values=values)

    assert result.returncode == 0, result.stdout


def test_it_has_the_projects_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == __version__


def test_it_runs_the_lines_of_the_procfile():
    lines = dict(line.split(": ") for line in (CHECKOUT / "Procfile").read_text().splitlines())
    del lines["release"]

    deployments = of_kind(render(REQUIRED), "Deployment")

    commands = {name: " ".join(container(each)["command"]) for name, each in deployments.items()}
    assert {name: line.removesuffix(" --healthz") for name, line in commands.items()} == lines


def test_helm_itself_never_starts_the_dispatchers():
    objects = render(REQUIRED | {"dispatcher": {"replicas": 5}})

    assert "replicas" not in of_kind(objects, "Deployment")["dispatcher"]["spec"]
    assert "--dispatchers=5" in container(of_kind(objects, "Job")["resume"])["args"]


def test_only_the_readers_get_the_outboxes_passwords_and_only_the_jobs_a_token():
    owners = of_kind(render(EVERYTHING), "Deployment", "Job")

    assert [name for name, each in owners.items() if "outboxes" in json.dumps(each)] == ["outbox"]
    for each in owners.values():
        pod = each["spec"]["template"]["spec"]
        assert pod.get("automountServiceAccountToken", True) == (each["kind"] == "Job")
        assert container(each)["securityContext"]["readOnlyRootFilesystem"]
        assert variables(each)["DATABASE_URL"]["secretKeyRef"]["name"] == "postgres-app"


def test_settings_reach_the_process_as_they_were_typed():
    values = with_settings(A=1_000_000, B=True, C=["a", "b"], D='$(HOME): "x"\n#', E=0.5)

    found = variables(of_kind(render(values), "Deployment")["web"])

    assert [found[name] for name in "ABCDE"] == [
        "1000000",
        "true",
        "a,b",
        '$$(HOME): "x"\n#',
        "0.5",
    ]
    assert {"webhooks.example.com", "shop-web.payments.svc"} < {*found["ALLOWED_HOSTS"].split(",")}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (REQUIRED | {"existingSecret": ""}, "existingSecret"),
        (REQUIRED | {"image": {"repository": "payment-webhooks"}}, "tag"),
        (REQUIRED | {"settings": {}}, "WEBHOOKS_PUBLIC_URL"),
        (REQUIRED | {"web": {"replica": 3}}, "replica"),
        (with_settings(SECRET_KEY="x"), "settings.SECRET_KEY"),
        (with_settings(WEBHOOKS_EGRESS_PROXY="http://u:p@proxy:3128"), "WEBHOOKS_EGRESS_PROXY"),
        (with_settings(PORT=80), "`port`"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, named):
    result = helm("template", "shop", values=values)

    assert result.returncode == 1
    assert named in result.stderr


def test_the_guides_values_render():
    example = (
        (CHECKOUT / "docs" / "kubernetes.md").read_text().split("```yaml\n")[1].split("```")[0]
    )

    assert "outbox" in of_kind(render(yaml.safe_load(example)), "Deployment")


def test_a_real_api_server_takes_every_object_and_admits_every_pod_as_restricted():
    objects = render(EVERYTHING)

    with ControlPlane() as plane:
        for each in objects:
            api = "api/v1" if each["apiVersion"] == "v1" else f"apis/{each['apiVersion']}"
            path = f"/{api}/namespaces/payments/{each['kind'].lower()}s"
            plane.call("POST", path, each, fieldValidation="Strict")
        for name, owner in of_kind(objects, "Deployment", "Job").items():
            pod = {"metadata": {"name": name}, "spec": owner["spec"]["template"]["spec"]}
            plane.call("POST", "pods", pod, dryRun="All")

        pod["spec"]["securityContext"]["runAsUser"] = 0
        assert plane.request("POST", "pods", pod, dryRun="All").status_code == 403
