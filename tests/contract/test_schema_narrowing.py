import random

import jsonschema_rs
import pytest

from webhooks.contract.schema_narrowing import between

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def kind(name, **more):
    return fields(["kind"], kind={"const": name}, **more)


CLOSED = fields(a=TEXT) | {"additionalProperties": False}
SEALED = {"unevaluatedProperties": False}
KINDS = {"anyOf": [kind("a", n=fields(m=NUMBER)), kind("b")]}
# The old rule, the new one, and a value that only the old one accepts.
TIGHTER = [
    (fields(a=TEXT), fields(["a"], a=TEXT), {}),
    (fields(), fields(["b"], b=TEXT), {}),
    ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}, "b"),
    (TEXT, TEXT | {"enum": ["a"]}, "b"),
    ({"const": 1}, {"const": True}, 1),
    ({"type": "number"}, NUMBER, 1.5),
    ({"minimum": 0}, {"minimum": 1}, 0),
    ({"minimum": 0}, {"exclusiveMinimum": 0}, 0),
    ({}, {"maximum": 5}, 6),
    ({"multipleOf": 2}, {"multipleOf": 4}, 2),
    ({"maxLength": 2}, {"maxLength": 1}, "ab"),
    ({}, {"minItems": 1}, []),
    ({}, {"uniqueItems": True}, [1, 1]),
    ({}, {"maxProperties": 0}, {"a": 1}),
    (TEXT, TEXT | {"pattern": "^a"}, "b"),
    ({"pattern": "^a"}, {"pattern": "^b"}, "a"),
    (TEXT, TEXT | {"format": "date"}, "b"),
    ({"format": "date"}, {"format": "date-time"}, "2026-04-17"),
    (True, False, 1),
    (fields(a=TEXT), CLOSED, {"b": 1}),
    (fields(), fields() | {"additionalProperties": TEXT}, {"b": 1}),
    (fields(a=TEXT), fields(a=TEXT) | SEALED, {"b": 1}),
    ({"additionalProperties": TEXT}, {"additionalProperties": TEXT} | fields(a=NUMBER), {"a": ""}),
    (fields(["a"]), fields(["a"], a=TEXT), {"a": 1}),
    (CLOSED | {"patternProperties": {"^x": True}}, CLOSED, {"x": 1}),
    ({}, {"patternProperties": {"^x": TEXT}}, {"x": 1}),
    ({}, {"propertyNames": {"maxLength": 1}}, {"ab": 1}),
    ({}, {"dependentRequired": {"a": ["b"]}}, {"a": 1}),
    ({}, {"dependentSchemas": {"a": {"maxProperties": 1}}}, {"a": 1, "b": 1}),
    ({"type": "array"}, {"type": "array", "items": TEXT}, [1]),
    ({"prefixItems": [NUMBER], "items": TEXT}, {"items": TEXT}, [1]),
    ({}, {"contains": TEXT}, [1]),
    ({"contains": {"const": 1}, "maxContains": 1}, {"contains": NUMBER, "maxContains": 1}, [1, 2]),
    (TEXT, {"allOf": [TEXT, {"minLength": 1}]}, ""),
    ({"anyOf": [TEXT, NUMBER]}, {"anyOf": [TEXT]}, 1),
    ({"anyOf": [fields(a=TEXT), fields(b=TEXT)]}, {"anyOf": [fields(a=TEXT)]}, {"a": 1}),
    (KINDS, KINDS | fields(n=TEXT), {"kind": "a", "n": {}}),
    (KINDS, KINDS | fields(n={"properties": {"m": TEXT}}), {"kind": "a", "n": {"m": 1}}),
    ({"oneOf": [TEXT, NUMBER]}, {"oneOf": [TEXT, NUMBER, {"const": 1}]}, 1),
    ({"oneOf": [{"maximum": 1}, {"minimum": 2}]}, {"oneOf": [{"maximum": 2}, {"minimum": 2}]}, 2),
    ({"not": {"enum": [1]}}, {"not": {"enum": [1, 2]}}, 2),
    ({"not": fields(a=TEXT)}, {"not": fields()}, {"a": 1}),
    ({}, {"if": kind("a"), "then": {"required": ["b"]}}, {"kind": "a"}),
    ({"if": {"const": 1}, "then": False}, {"if": {"enum": [1, 2]}, "then": False}, 2),
]  # fmt: skip
NO_TIGHTER = [
    (fields(a=TEXT), fields(a=TEXT, b=fields(["c"], c=TEXT | {"pattern": "^a"}))),
    (CLOSED, CLOSED | fields(a=TEXT, b=NUMBER)),
    (CLOSED, fields(a=TEXT)),
    (fields() | SEALED, fields(a=TEXT) | SEALED),
    (TEXT, TEXT | {"description": "Words.", "examples": ["a"], "x-owner": "payments"}),
    ({"enum": ["a", "b"]}, {"enum": ["c", "b", "a"]}),
    ({"const": "a"}, {"enum": ["a", "b"]}),
    ({"minimum": 1, "maxLength": 2}, {"minimum": 0, "maxLength": 3}),
    (NUMBER | {"exclusiveMinimum": 0}, NUMBER | {"minimum": 1}),
    ({"multipleOf": 4}, {"multipleOf": 2}),
    (TEXT | {"pattern": "^a", "format": "date"}, TEXT),
    (TEXT | {"minLength": 1}, {"allOf": [TEXT, {"minLength": 1}]}),
    ({"anyOf": [TEXT, NUMBER]}, {"anyOf": [{"type": "null"}, NUMBER, TEXT]}),
    ({"anyOf": [fields(), {"type": "null"}]}, {"anyOf": [fields(a=TEXT), {"type": "null"}]}),
    ({"oneOf": [kind("a"), kind("b")]}, {"oneOf": [kind("a", n=TEXT), kind("b"), kind("c")]}),
    ({"oneOf": [fields(["a"]), fields(["b"])]}, {"oneOf": [fields(["a"], n=TEXT), fields(["b"])]}),
    ({"not": {"enum": [1, 2]}}, {"not": {"enum": [1]}}),
    ({"if": kind("a"), "then": fields(["b"])}, {"if": kind("a"), "then": fields(["b"], c=TEXT)}),
]  # fmt: skip
# Each puts a rule, and a value for it, somewhere in a schema and its data.
PLACES = [
    (lambda rule: fields(x=rule), lambda value: {"x": value}),
    (lambda rule: fields(x={"items": fields(y=rule)}), lambda value: {"x": [{"y": value}]}),
    (lambda rule: {"additionalProperties": rule}, lambda value: {"x": value}),
    (lambda rule: {"anyOf": [fields(x=rule), TEXT]}, lambda value: {"x": value}),
    (
        lambda rule: fields(x={"$ref": "#/$defs/x"}, next={"$ref": "#"}) | {"$defs": {"x": rule}},
        lambda value: {"next": {"x": value}},
    ),
]


def accepts(schema, data):
    return jsonschema_rs.is_valid(schema, data, validate_formats=True)


@pytest.mark.parametrize(("old", "new", "value"), TIGHTER)
def test_a_tighter_rule_is_found_at_any_depth(old, new, value):
    for schema, data in PLACES:
        assert accepts(schema(old), data(value))
        assert not accepts(schema(new), data(value))
        assert between(schema(old), schema(new))


@pytest.mark.parametrize(("old", "new"), NO_TIGHTER)
def test_a_looser_rule_or_a_new_optional_field_is_allowed_at_any_depth(old, new):
    assert [between(schema(old), schema(new)) for schema, _ in PLACES] == [[]] * len(PLACES)


def test_each_finding_names_its_field():
    old = fields(lines={"items": fields(sku=TEXT, state={"enum": ["a", "b"]})})
    line = fields(["sku"], sku=TEXT | {"pattern": "^a"}, state={"enum": ["a"]})
    assert between(old, fields(lines={"items": line}) | {"additionalProperties": False}) == [
        "lines[].sku is now required",
        "lines[].sku has a new or changed pattern",
        "lines[].state loses a value of its enum",
        "* is no longer allowed",
    ]


def test_a_reference_is_judged_by_its_target():
    definitions = {"$defs": {"any": TEXT, "short": TEXT | {"maxLength": 1}}}
    wide, short = (fields(a={"$ref": f"#/$defs/{n}"}) | definitions for n in ("any", "short"))
    assert between(fields(a=TEXT), wide) == between(short, wide) == []
    assert between(wide, short) == ["a has a new or tighter maxLength"]


def test_earlier_drafts_are_read_by_their_own_rules():
    ignored = fields(a={"$ref": "#/definitions/a", "maxLength": 1}) | {"definitions": {"a": TEXT}}
    assert between(DRAFT_7 | ignored, DRAFT_7 | fields(a=TEXT | {"maxLength": 1}))
    assert between(DRAFT_7 | ignored, ignored) == ["$schema names another draft"]
    pair = {"items": [TEXT, NUMBER]}
    assert between(DRAFT_7 | pair, DRAFT_7 | pair | {"additionalItems": False})
    assert between(DRAFT_7, DRAFT_7 | {"dependencies": {"a": ["b"]}})


def test_no_mix_of_rules_is_allowed_that_refuses_a_value_it_accepted():
    """Only rules that name no optional field are mixed, since a new one is allowed on purpose."""
    rules = [rule for case in TIGHTER for rule in case[:2] if "'properties'" not in str(rule)]
    values = [value for *_, value in TIGHTER]
    chance = random.Random(0)

    def mixed(one, other):
        choices = [{keyword: [one, other]} for keyword in ("allOf", "anyOf", "oneOf")]
        return [*choices, {"not": one}, {"if": one, "then": other}, {"if": other, "else": one}]

    allowed = 0
    for _ in range(300):
        kept, before, after = chance.choices(rules, k=3)
        for old, new in zip(mixed(before, kept), mixed(after, kept), strict=True):
            if not between(old, new):
                allowed += 1
                lost = [value for value in values if accepts(old, value) > accepts(new, value)]
                assert not lost, (old, new)
    assert allowed > 100
