"""Logging in to the brokers, and the settings for it."""

import json
import re
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from wsgiref.simple_server import make_server

import pytest
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    load_pem_private_key,
)

from testbed import wait_until


def test_tls_and_sasl(kafka, produce, start_consumer, accepted):
    produce(1)
    wrong = start_consumer(**kafka.secure_variables | {"KAFKA_SASL_PASSWORD": "mistyped"})
    untrusted = start_consumer(**kafka.secure_variables | {"KAFKA_SSL_CA_LOCATION": ""})
    wait_until(lambda: "Authentication failed" in wrong.log(), explain=wrong.tail)
    wait_until(lambda: "certificate verify failed" in untrusted.log(), explain=untrusted.tail)
    assert "mistyped" not in wrong.log()

    start_consumer(**kafka.secure_variables)

    assert accepted(1) == [1]


@pytest.fixture
def token_url():
    """An OAuth server that gives a token for the client secret `opensesame`."""
    claims = {"sub": "webhooks", "iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = (urlsafe_b64encode(json.dumps(each).encode()) for each in ({"alg": "none"}, claims))
    token = "".join(f"{part.decode().rstrip('=')}." for part in parts)

    login = f"Basic {b64encode(b'webhooks:opensesame').decode()}"

    def application(request, respond):
        known = request["HTTP_AUTHORIZATION"] == login
        respond("200 OK" if known else "401 Unauthorized", [("Content-Type", "application/json")])
        return [json.dumps({"access_token": token} if known else {}).encode()]

    with make_server("127.0.0.1", 0, application) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


def test_further_options_give_oauthbearer_and_a_keys_password(
    ca, kafka, token_url, tmp_path, produce, start_consumer, accepted
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    leaf = ca.issue()
    leaf.cert_chain_pems[0].write_to_path(certificate)
    key.write_bytes(
        load_pem_private_key(leaf.private_key_pem.bytes(), None).private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"swordfish")
        )
    )
    variables = kafka.secure_variables | {
        "KAFKA_SASL_USERNAME": "",
        "KAFKA_SASL_PASSWORD": "",
        "KAFKA_SASL_MECHANISM": "OAUTHBEARER",
        "KAFKA_OPTION_SASL_OAUTHBEARER_METHOD": "oidc",
        "KAFKA_OPTION_SASL_OAUTHBEARER_CLIENT_ID": "webhooks",
        "KAFKA_OPTION_SASL_OAUTHBEARER_CLIENT_SECRET": "opensesame",
        "KAFKA_OPTION_SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL": token_url,
        "KAFKA_SSL_CERTIFICATE_LOCATION": str(certificate),
        "KAFKA_SSL_KEY_LOCATION": str(key),
        "KAFKA_OPTION_SSL_KEY_PASSWORD": "swordfish",
        "KAFKA_OPTION_GROUP_PROTOCOL": "consumer",
    }
    produce(1)

    consumer = start_consumer(**variables)

    assert accepted(1) == [1]
    assert not re.search("opensesame|swordfish", consumer.log())


@pytest.mark.parametrize(
    ("variable", "complaint"),
    [
        ("KAFKA_OPTION_SSL_KEY_PASWORD", "ssl.key.pasword"),
        ("KAFKA_OPTION_ISOLATION_LEVEL", "isolation.level cannot be changed"),
    ],
)
def test_an_unknown_or_unsafe_option_is_named(stack, kafka, variable, complaint):
    variables = {"KAFKA_BOOTSTRAP_SERVERS": kafka.address, "KAFKA_TOPICS": "payments"}
    consumer = stack.add("kafka", wait=False, **variables, **{variable: "swordfish"})

    assert consumer.wait() == 1
    assert complaint in consumer.log()
    assert "swordfish" not in consumer.log()


def test_a_missing_setting_is_named(stack):
    consumer = stack.add("kafka", wait=False)

    assert consumer.wait() == 1
    assert "Set KAFKA_BOOTSTRAP_SERVERS." in consumer.log()
