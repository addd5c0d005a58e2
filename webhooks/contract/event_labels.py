"""The ids that a refused event can be found by. It was refused, so it can have any shape."""

import json

from webhooks.contract.typed_input import MAX_TEXT


def of(payload: str) -> dict[str, str]:
    try:
        event = json.loads(payload)
    except (ValueError, RecursionError):
        event = None
    data = _member(event, "data")
    return {name: _text(event, name) for name in ("merchant", "type", "subject")} | {
        name: _text(data, name) for name in ("order_id", "payment_id")
    }


def _member(parent: object, key: str) -> object:
    return parent.get(key) if isinstance(parent, dict) else None


def _text(parent: object, key: str) -> str:
    value = _member(parent, key)
    text = str(value).strip() if isinstance(value, str | int) else ""
    return text[:MAX_TEXT] if text.isprintable() else ""
