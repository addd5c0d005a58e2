"""Field mappings: JSON in which each text is `a.path`, `a.path | filter` or `=a constant`.

Constants are the marked kind, so that a mistyped path comes out missing. The other way round, it
would quietly become every payment's id.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.inbound import paths

# Gives the value at a path in the event, or None.
Find = Callable[[str], object]

FILTERS: dict[str, Callable[[Any], object]] = {
    "upper": str.upper,
    "text": lambda value: typed_input.line(value, ""),
    "unix_time": lambda seconds: datetime.fromtimestamp(float(seconds), UTC).isoformat(),
}


def constants(template: object) -> Any:
    """What `template` gives without an event. Raises `Invalid` if it is wrongly written."""
    return apply(template, lambda path: None)


def apply(template: object, find: Find) -> Any:
    """Fill in `template`. A field whose path finds nothing, or null, is left out."""
    if isinstance(template, dict):
        filled = {name: _member(name, member, find) for name, member in template.items()}
        return {name: value for name, value in filled.items() if value is not None}
    if isinstance(template, list):
        return [_member(str(index), member, find) for index, member in enumerate(template)]
    return _value(template.strip(), find) if isinstance(template, str) else template


def _member(name: str, template: object, find: Find) -> object:
    try:
        return apply(template, find)
    except Refusal as refusal:
        raise refusal.within(name) from None


def _value(expression: str, find: Find) -> object:
    if expression.startswith("="):
        return expression[1:].strip()
    path, *filters = (part.strip() for part in expression.split("|"))
    value = find(paths.read(path, ""))
    for name in filters:
        if name not in FILTERS:
            raise Invalid(f"has no filter {name!r}. The filters are {', '.join(FILTERS)}.")
        try:
            value = None if value is None else FILTERS[name](value)
        except (TypeError, ValueError, OverflowError, OSError):
            raise Invalid(f"{name} cannot take the value at {path}.") from None
    return value
