import re

import jsonschema_rs
import pytest
from django.core.management import call_command

from tests.api.calls import answer
from tests.api.test_isolation import CALLS
from webhooks.models import EventType


def operations(openapi):
    return {
        (method.upper(), path): operation
        for path, methods in openapi["paths"].items()
        for method, operation in methods.items()
    }


def test_the_document_is_valid_and_generated_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "api.yaml")


def test_every_route_is_documented_with_its_key(openapi):
    documented = {
        call: op for call, op in operations(openapi).items() if "/v1/inbound" not in call[1]
    }
    routes = {call for call in CALLS if call[1].startswith("/v1/") and call[1][-1] != "/"}

    assert {call for call in documented if call[1].startswith("/v1/")} == routes
    for method, path in routes:
        keys = [name for option in documented[method, path]["security"] for name in option]
        own = [] if path.startswith("/v1/platform") else ["MerchantKey"]
        assert keys == [*own, "PlatformKey"]
        assert documented[method, path]["summary"]


def test_every_body_has_an_example_that_fits_its_schema(openapi):
    schemas = openapi["components"]["schemas"]
    for operation in operations(openapi).values():
        for name in re.findall(r"schemas/(\w+)", str(operation.get("requestBody"))):
            assert schemas[name]["examples"]
    for name, schema in schemas.items():
        validator = jsonschema_rs.Draft202012Validator(
            {**schema, "components": openapi["components"]}, validate_formats=True
        )
        for example in schema.get("examples", []):
            validator.validate(example)
            assert set(example) <= set(schema["properties"]), name


@pytest.mark.parametrize("name", ["payment.captured", "payment.failed", "webhook.ping"])
def test_what_we_send_fits_its_documented_webhook(openapi, shop, endpoint, receiver, name):
    if name == "webhook.ping":
        answer(shop.post("/verify"))
    else:
        answer(shop.post(f"/endpoints/{endpoint.id}/test", event_type=name))

    [request] = receiver.requests
    webhook = openapi["webhooks"][name]["post"]
    body = webhook["requestBody"]["content"]["application/json"]
    jsonschema_rs.validate(body["schema"], request.json())
    jsonschema_rs.validate(body["schema"], body["example"])
    sent = {header for header in request.headers if "webhook" in header.lower()}
    assert {parameter["name"] for parameter in webhook["parameters"]} == sent


def test_a_type_added_to_the_catalogue_is_documented_at_once(openapi, client):
    EventType.objects.create(name="refund.made", version=1, schema={}, example={})

    assert "refund.made" not in openapi["webhooks"]
    assert "refund.made" in answer(client.get("/openapi.json"))["webhooks"]


def test_the_reference_page_loads_only_files_that_we_serve(client):
    page = client.get("/docs")

    files = re.findall(r'(?:src|stylesheet" href)="([^"]+)"', page.text)
    assert len(files) == 4
    for file in files:
        assert file.startswith("/static/")
        assert client.head(file).status_code == 200
    assert "default-src 'self'" in page["Content-Security-Policy"]
