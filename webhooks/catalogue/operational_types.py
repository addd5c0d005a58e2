"""The events that we send about ourselves. Only the platform's own account can get them."""

from webhooks.models import EventType

PAUSED = "webhook.endpoint.paused"
SUSPENDED = "webhook.endpoint.suspended"
DISABLED = "webhook.endpoint.disabled"
REACTIVATED = "webhook.endpoint.reactivated"
DIED = "webhook.delivery.died"
REJECTED = "webhook.publish.rejected"

_FIELDS = {
    "merchant_id": ({"type": "string"}, "shop-1"),
    "endpoint_id": ({"type": "string", "format": "uuid"}, "0b6f5c1e-8a47-4d0c-9d55-7c1f2f6a9e10"),
    "count": ({"type": "integer", "description": "How many since the last such event."}, 3),
}


def _type(name: str, description: str, *fields: str) -> EventType:
    item = {
        "type": "object",
        "required": list(fields),
        "properties": {field: _FIELDS[field][0] for field in fields},
    }
    schema = {
        "type": "object",
        "required": ["items"],
        "properties": {"items": {"type": "array", "items": item}},
    }
    example = {"items": [{field: _FIELDS[field][1] for field in fields}]}
    return EventType(name=name, version=1, description=description, schema=schema, example=example)


_ENDPOINT = ("merchant_id", "endpoint_id")
BY_NAME = {
    each.name: each
    for each in (
        _type(DIED, "Deliveries have become dead letters.", *_ENDPOINT, "count"),
        _type(DISABLED, "Endpoints have been disabled.", *_ENDPOINT),
        _type(PAUSED, "Endpoints keep failing, and get only probes.", *_ENDPOINT),
        _type(REACTIVATED, "Endpoints are getting their deliveries again.", *_ENDPOINT),
        _type(SUSPENDED, "Endpoints have been suspended.", *_ENDPOINT),
        _type(REJECTED, "Tasks or Kafka records have been rejected.", "merchant_id", "count"),
    )
}
