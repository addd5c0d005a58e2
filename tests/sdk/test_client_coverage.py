"""The Python client against the OpenAPI document. When the API grows, these say what to add."""

import inspect
from typing import get_args, get_type_hints, is_typeddict

import pytest
from payment_webhooks.client import MerchantClient, PlatformClient, types

WHERE = "sdks/python/src/payment_webhooks/client/"
# Providers call the inbound route, and browsers and code generators read the catalogue's documents.
NOT_FOR_A_CLIENT = ("/v1/inbound/", "/asyncapi")
# The client fetches further pages by itself, and gives every POST a key. `for_merchant` names the
# merchant.
SUPPLIED = {"cursor", "limit", "attempts_before", "Idempotency-Key", "Merchant-Id"}
# Pages become iterators, and `body` is the client's own.
UNWRAPPED = ("Page", "Receipts")
ADDED = {"FeedEntry": {"body"}}


@pytest.fixture
def document(db, client):
    return client.get("/openapi.json").json()


def resolve(document, content):
    reference = content["application/json"]["schema"]["$ref"]
    name = reference.rpartition("/")[2]
    return name, document["components"]["schemas"][name]


def operations(document):
    for path, methods in document["paths"].items():
        if not path.startswith(NOT_FOR_A_CLIENT):
            owner = PlatformClient if path.startswith("/v1/platform") else MerchantClient
            yield from ((owner, operation) for operation in methods.values())


def arguments(method):
    names = set()
    for name, parameter in inspect.signature(method).parameters.items():
        unpacked = parameter.kind is parameter.VAR_KEYWORD
        names |= set(get_type_hints(get_args(parameter.annotation)[0])) if unpacked else {name}
    return names


def lacking(document):
    for owner, operation in operations(document):
        name = f"{owner.__name__}.{operation['operationId']}"
        method = getattr(owner, operation["operationId"], None)
        if method is None:
            yield name
            continue
        wanted = {parameter["name"] for parameter in operation.get("parameters", [])} - SUPPLIED
        if body := operation.get("requestBody"):
            wanted |= set(resolve(document, body["content"])[1]["properties"])
        yield from (f"{name}({field})" for field in sorted(wanted - arguments(method)))


def test_the_client_has_every_operation_with_all_of_its_inputs(document):
    assert list(lacking(document)) == [], f"Add these in {WHERE}"


def test_a_new_operation_or_field_would_be_noticed(document):
    document["paths"]["/v1/platform/refunds"] = {"post": {"operationId": "refund"}}
    document["components"]["schemas"]["PatchedEndpointSettings"]["properties"]["colour"] = {}

    assert {"PlatformClient.refund", "MerchantClient.update_endpoint(colour)"} <= set(
        lacking(document)
    )


def test_every_answer_has_a_type(document):
    answers = {
        resolve(document, answer["content"])[0]
        for _, operation in operations(document)
        for status, answer in operation["responses"].items()
        if status.startswith("2") and "application/json" in answer.get("content", ())
    }
    untyped = {name for name in answers if not name.endswith(UNWRAPPED)} - set(vars(types))

    assert not untyped, f"Add these to {WHERE}types/"


def test_each_type_has_the_fields_of_its_schema(document):
    schemas = document["components"]["schemas"]
    shared = [name for name in schemas if is_typeddict(getattr(types, name, None))]

    assert "Endpoint" in shared
    assert {name: set(get_type_hints(getattr(types, name))) for name in shared} == {
        name: set(schemas[name]["properties"]) | ADDED.get(name, set()) for name in shared
    }, f"Change {WHERE}types/"
