"""`pwh endpoints` against the OpenAPI document. When an endpoint gains a field, these say so."""

import json
import shlex
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.utils import timezone
from payment_webhooks.cli import pwh
from payment_webhooks.client import MerchantClient

from merchants import api_keys, audit
from webhooks.keys import credentials, signing
from webhooks.models import Endpoint

WHERE = "Add an option in sdks/python/src/payment_webhooks/cli/endpoint_options.py, and use it here"
# With all of these, every field of an endpoint is sent.
SETTINGS = """
    --events payment.* --version payment.captured:1 --filter 'amount > 1' --description Till
    --rate-limit 5 --secret-rotation 1h --ordered --ed25519 --disabled --no-jwt
    --header 'X-Team: pay' --content-type application/json --profile stripe
    --client-cert {pem} --client-key {pem} --trusted-root {pem} --tls-1-2-until 2030-01-01
    --oauth-token-url https://id.example --oauth-client-id me --oauth-client-secret hush
    --oauth-scope hooks --oauth-audience shop --oauth-resource urn:shop --oauth-credentials-in body
"""
ONLY_WHEN_ADDING = "--children --mode test --secret a-secret-that-we-have"
# The API takes these in a change only if they stay as they are.
FIXED = {"mode", "children"}


@pytest.fixture
def schemas(db, client):
    return client.get("/openapi.json").json()["components"]["schemas"]


@pytest.fixture
def body_of(monkeypatch, tmp_path):
    """What a command sends. It ends there, so its options need not go together."""
    pem = tmp_path / "any.pem"
    pem.write_text("PEM")
    variables = {"PAYMENT_WEBHOOKS_URL": "https://hooks.example", "PAYMENT_WEBHOOKS_KEY": "whmk_1"}
    bodies = []

    def send(self, method, path, body):
        bodies.append(body)
        raise SystemExit

    monkeypatch.setattr(MerchantClient, "_call", send)
    monkeypatch.setattr(MerchantClient, "list_endpoints", lambda _: [{"id": "1", "oauth": None}])

    def body_of(line):
        result = CliRunner().invoke(pwh, shlex.split(line.format(pem=pem)), env=variables)
        assert result.exit_code == 0, result.output
        return bodies.pop()

    return body_of


def test_add_can_send_every_field(schemas, body_of):
    body = body_of(f"endpoints add https://shop.example {SETTINGS} {ONLY_WHEN_ADDING}")

    assert set(body) == set(schemas["NewEndpoint"]["properties"]), WHERE
    assert set(body["oauth"]) == set(schemas["NewOAuthClient"]["properties"]), WHERE
    assert set(body["client_certificate"]) == set(schemas["NewClientCertificate"]["properties"])


def test_update_can_send_every_field_and_clear_each_that_takes_null(schemas, body_of):
    fields = schemas["PatchedEndpointSettings"]["properties"]
    nullable = {name for name, field in fields.items() if takes_null(field)}
    options = pwh.commands["endpoints"].commands["update"].params
    clearable = next(each for each in options if each.name == "clear").type.choices

    changed = body_of(f"endpoints update --url https://shop.example {SETTINGS}")
    cleared = body_of("endpoints update" + "".join(f" --clear {name}" for name in clearable))

    assert set(changed) == set(fields) - FIXED, WHERE
    assert cleared == dict.fromkeys(nullable), WHERE


def takes_null(field):
    kinds = [field, *field.get("oneOf", [])]
    return field.get("nullable") or any("null" in kind.get("type", "") for kind in kinds)


def test_the_platform_sets_an_endpoint_up_from_the_command_line(
    live_server, transactional_db, merchant, settings
):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True
    key = api_keys.issue(audit.SYSTEM, None, "tests")[1]
    variables = {"PAYMENT_WEBHOOKS_URL": live_server.url, "PAYMENT_WEBHOOKS_KEY": key}
    last_day = str(timezone.now().date() + timedelta(days=90))

    def run(line, typed=None):
        words = shlex.split(f"--merchant acme endpoints {line} --json")
        result = CliRunner().invoke(pwh, words, env=variables, input=typed)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    added = run(
        f"add https://shop.example --mode test --ordered --ed25519 --tls-1-2-until {last_day} "
        "--secret - --oauth-token-url https://id.example --oauth-client-id me "
        "--oauth-client-secret hush",
        typed="a-secret-that-we-have\r\n",
    )
    changed = run("update --oauth-scope hooks --no-ordered --clear tls-1-2-until")

    assert (added["mode"], added["ordered"], added["tls_1_2_until"]) == ("test", True, last_day)
    assert (changed["ordered"], changed["ed25519"], changed["tls_1_2_until"]) == (False, True, None)
    endpoint = Endpoint.objects.get()
    client = credentials.oauth_client_of(endpoint)
    assert (client.client_id, client.client_secret, client.scope) == ("me", "hush", "hooks")
    assert signing.keys_of(endpoint)[0].secret == "a-secret-that-we-have"
    assert run("limit 35") == run("limit") == {"id": "acme", "endpoint_limit": 35}
