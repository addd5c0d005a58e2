"""A second version of `payment.captured`, which nests the amount and its currency."""

import copy

TYPE = "payment.captured"
SCHEMA_2 = {
    "type": "object",
    "required": ["payment_id", "money"],
    "properties": {"payment_id": {"type": "string"}, "money": {"$ref": "#/$defs/money"}},
    "$defs": {
        "money": {
            "type": "object",
            "required": ["minor", "currency"],
            "properties": {"minor": {"type": "integer"}, "currency": {"type": "string"}},
        }
    },
}
V1 = {"payment_id": "pay_1", "amount": 4999, "currency": "EUR"}
V2 = {"payment_id": "pay_1", "money": {"minor": 4999, "currency": "EUR"}}
BOTH = {"1": V1, "2": V2}


def second(**fields):
    """The body of its `PUT`."""
    body = {"schema": SCHEMA_2, "example": V2, "description": "With the money nested."}
    return copy.deepcopy(body) | fields


def put(version, **fields):
    """Change a version that exists, or add one like the second."""
    from merchants import audit
    from webhooks.catalogue import editing
    from webhooks.models import EventType

    stored = EventType.objects.filter(name=TYPE, version=version)
    content = stored.values("schema", "example", "description").first() or second()
    return editing.put(audit.SYSTEM, TYPE, version, **content | fields)[0]


def predicate(field, op, value=None, **more):
    return {"field": field, "op": op, **({} if value is None else {"value": value}), **more}


def seen(receiver, path=None):
    """The version and data of each request, which must agree with its header."""
    requests = receiver.received(path)
    assert all(r.headers["X-Webhook-Version"] == str(r.json()["version"]) for r in requests)
    return [(request.json()["version"], request.json()["data"]) for request in requests]
