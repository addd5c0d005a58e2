"""A schema rewritten as one tree, so that two schemas can be compared rule by rule.

References are replaced by their targets, annotations are dropped, `true` and `false` become
objects, and the keywords of earlier drafts take their 2020-12 form.
"""

from collections.abc import Mapping
from typing import Any

import jsonschema_rs

from webhooks.contract import schema_fields
from webhooks.contract.refusals import Invalid

Schema = dict[str, Any]

NEVER: Schema = {"enum": []}
BOUNDS = (
    *("type", "enum", "const", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
TEXT_RULES = ("pattern", "format", "contentEncoding", "contentMediaType")

_COPIED = (*BOUNDS, *TEXT_RULES, "required", "minContains", "maxContains")
_HOLD_A_SCHEMA = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "unevaluatedItems", "contains", "not", "if", "then", "else"),
)
_HOLD_A_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLD_A_MAP = ("properties", "patternProperties")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")


def inline(schema: Mapping[str, Any]) -> Schema:
    return _Inliner(schema).read(schema, ("#",))


class _Inliner:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root, self._parts = root, 0
        self._draft = jsonschema_rs.validator_cls_for(dict(root))

    def read(self, schema: object, followed: tuple[str, ...]) -> Schema:
        self._parts += 1
        if self._parts > schema_fields.MOST_PARTS:
            raise Invalid(f"unfolds into more than {schema_fields.MOST_PARTS:,} parts.", "schema")
        if not isinstance(schema, Mapping):
            return NEVER if schema is False else {}
        rules = self._in_force(schema)
        tree = {keyword: rules[keyword] for keyword in _COPIED if keyword in rules}
        for keyword, value in rules.items():
            if keyword in _HOLD_A_SCHEMA:
                tree[keyword] = self.read(value, followed)
            elif keyword in _HOLD_A_LIST:
                tree[keyword] = [self.read(part, followed) for part in value]
            elif keyword in _HOLD_A_MAP:
                tree[keyword] = {name: self.read(part, followed) for name, part in value.items()}
            elif keyword in _DEPENDENCIES and isinstance(value, Mapping):
                for name, part in value.items():
                    rule = {"required": part} if isinstance(part, list) else part
                    dependent = tree.setdefault("dependentSchemas", {})
                    dependent.setdefault(name, {"allOf": []})["allOf"].append(
                        self.read(rule, followed)
                    )
            elif keyword in ("$dynamicRef", "$recursiveRef"):
                # A dynamic reference's target depends on the data, so it is taken to mean any of
                # the definitions.
                tree[keyword] = [value, self._root.get("$defs")]
        if (reference := rules.get("$ref")) in followed:
            # This reference is recursive. Its target is compared where it was first met.
            tree["$ref"] = reference
        elif reference:
            target = self.read(schema_fields.target(self._root, reference), (*followed, reference))
            return tree | {"allOf": [*tree.get("allOf", ()), target]} if tree else target
        return tree

    def _in_force(self, schema: Mapping[str, Any]) -> Schema:
        """The keywords that count in this draft, under their 2020-12 names."""
        early = self._draft in (jsonschema_rs.Draft6Validator, jsonschema_rs.Draft7Validator)
        if early and "$ref" in schema:
            return {"$ref": schema["$ref"]}
        rules = dict(schema)
        if self._draft is not jsonschema_rs.Draft202012Validator:
            rules.pop("prefixItems", None)
            if isinstance(rules.get("items"), list):
                rules |= {
                    "prefixItems": rules["items"],
                    "items": rules.get("additionalItems", True),
                }
        return rules
