"""What a JSON Schema says of each field: enough to compare two versions and to check a filter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any
from urllib.parse import unquote

from webhooks.contract.field_paths import ITEMS, OTHERS, Path
from webhooks.contract.refusals import Invalid

# References can make a short schema unfold into millions of fields.
MOST_PARTS = 5000
ANY = frozenset({"string", "integer", "number", "boolean", "object", "array", "null"})

_KINDS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}


@dataclass(frozen=True)
class Field:
    # A set that has `number` also has `integer`, so that a narrower type is always a subset.
    types: frozenset[str] = ANY
    # An array's items are its member ITEMS, and an object's unnamed fields its member OTHERS.
    members: Mapping[str, "Field"] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    description: str = ""

    @property
    def type_in_words(self) -> str:
        if self.types == ANY:
            return "anything"
        shown = self.types - {"integer"} if "number" in self.types else self.types
        return " or ".join(sorted(shown, key=lambda name: (name == "null", name))) or "nothing"

    def find(self, path: Path) -> "Field | None":
        """The field at `path`. Inside a free-form object, such as `metadata`, any name is one."""
        if not path or path[0] not in self.members:
            return None
        found = self.members[path[0]]
        for name in path[1:]:
            if name == ITEMS:
                if "array" not in found.types:
                    return None
                found = found.members.get(ITEMS) or Field()
                continue
            if "object" not in found.types:
                return None
            if found.members and not {name, OTHERS} & found.members.keys():
                return None
            found = found.members.get(name) or found.members.get(OTHERS) or Field()
        return found

    def walk(self, parent: Path = ()) -> Iterator[tuple[Path, "Field", bool]]:
        """Each field below this one and whether it is required, the required ones first."""
        for name in sorted(self.members, key=lambda name: (name not in self.required, name)):
            yield (*parent, name), self.members[name], name in self.required
            yield from self.members[name].walk((*parent, name))


def describe(schema: Mapping[str, Any]) -> Field:
    return _Reader(schema).read(schema, ("#",))


def target(root: Mapping[str, Any], reference: str) -> object:
    """The part of a schema that a `$ref` in it points to."""
    found: Any = root
    try:
        if not reference.startswith("#/"):
            raise KeyError
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            found = found[int(name) if isinstance(found, list) else name]
    except (LookupError, TypeError, ValueError):
        raise Invalid(
            f"refers to {reference[:200]!r}. A reference must be a path inside the "
            "schema, such as '#/$defs/money'.",
            "schema",
        ) from None
    return found


class _Reader:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root, self._parts = root, 0

    def read(self, schema: object, followed: tuple[str, ...]) -> Field:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise Invalid(f"unfolds into more than {MOST_PARTS:,} parts.", "schema")
        if not isinstance(schema, Mapping):
            return Field(frozenset() if schema is False else ANY)
        parts = [self._own(schema, followed)]
        parts += [self.read(part, followed) for part in schema.get("allOf", ())]
        for choice in ("anyOf", "oneOf"):
            if schema.get(choice):
                parts.append(reduce(_either, (self.read(s, followed) for s in schema[choice])))
        if (reference := schema.get("$ref")) and reference not in followed:
            parts.append(self.read(target(self._root, reference), (*followed, reference)))
        return reduce(_both, parts)

    def _own(self, schema: Mapping[str, Any], followed: tuple[str, ...]) -> Field:
        required = frozenset(schema.get("required", ()))
        inner = dict.fromkeys(required, True) | dict(schema.get("properties", {}))
        if isinstance(schema.get("items"), Mapping):
            inner[ITEMS] = schema["items"]
        if schema.get("additionalProperties"):
            inner[OTHERS] = schema["additionalProperties"]
        members = {name: self.read(part, followed) for name, part in inner.items()}
        return Field(_types(schema), members, required, schema.get("description", ""))


def _types(schema: Mapping[str, Any]) -> frozenset[str]:
    if "type" in schema:
        named = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    elif "const" in schema or "enum" in schema:
        named = {_KINDS[type(value)] for value in schema.get("enum", [schema.get("const")])}
    else:
        return ANY
    return frozenset(named | {"integer"} if "number" in named else named)


def _both(one: Field, other: Field) -> Field:
    members = {**one.members, **other.members}
    for name in one.members.keys() & other.members.keys():
        members[name] = _both(one.members[name], other.members[name])
    description = one.description or other.description
    return Field(one.types & other.types, members, one.required | other.required, description)


def _either(one: Field, other: Field) -> Field:
    members = {**one.members, **other.members}
    for name in one.members.keys() & other.members.keys():
        members[name] = _either(one.members[name], other.members[name])
    # "An object or null" still requires the object's fields whenever there is one.
    objects = [part.required for part in (one, other) if "object" in part.types]
    required = frozenset.intersection(*objects) if objects else frozenset()
    return replace(one, types=one.types | other.types, members=members, required=required)
