"""Whether a changed schema would refuse data that the old one accepted, and so fail publishers.

No method decides this for every pair of JSON Schemas, so each rule in the new schema must be shown
to follow from the old one, and a rule that cannot be is reported. The one exception is a new
optional field: a publisher might be sending that name already, but was promised nothing about it.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import jsonschema_rs
from jsonschema_rs.canonical import Containment, Satisfiability

from webhooks.contract.field_paths import ITEMS, OTHERS, Path, spell
from webhooks.contract.schema_inlining import BOUNDS, NEVER, TEXT_RULES, Schema, inline

# Any change to one of these groups is reported, because their keywords only have meaning together.
_GROUPS = (("contains", "minContains", "maxContains"), ("$ref",), ("$dynamicRef", "$recursiveRef"))
_CHOICES = ("anyOf", "oneOf")


def between(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A sentence for each way in which `new` is stricter than `old`."""
    if _same(old, new):
        return []
    if jsonschema_rs.validator_cls_for(dict(old)) is not jsonschema_rs.validator_cls_for(dict(new)):
        return ["$schema names another draft"]
    return list(dict.fromkeys(_Comparison(new_fields=True).of([inline(old)], inline(new), ())))


class _Comparison:
    """In each method, `old` is a list of schemas that the data at `path` was sure to satisfy."""

    def __init__(self, *, new_fields: bool) -> None:
        self._new_fields = new_fields

    def of(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        old = [part for schema in old for part in _parts(schema)]
        if NEVER in old:
            return
        for part in _parts(new):
            if not any(_same(part, was) for was in old):
                yield from _values(old, part, path)
                yield from self._fields(old, part, path)
                yield from self._other_fields(old, part, path)
                yield from self._items(old, part, path)
                yield from self._choices(old, part, path)
                yield from self._conditions(old, part, path)

    def accepts(self, old: list[Schema], new: Schema) -> bool:
        return not any(self.of(old, new, ()))

    def _fields(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        required = {name for part in old for name in part.get("required", ())}
        for name in new.get("required", ()):
            if name not in required:
                yield _say((*path, name), "is now required")
        known = {name for part in old for name in _names(part)}
        for name, rule in new.get("properties", {}).items():
            before = [schema for part in old for schema in _rules_for(part, name)]
            if name in known or any(before) or not self._new_fields:
                # With no rule before, the field was described only under some condition. Nothing
                # is known of its members here, so none of them can be called new.
                yield from (self if before else _EXACT).of(before, rule, (*path, name))

    def _other_fields(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        patterns, others = new.get("patternProperties", {}), (*path, OTHERS)
        old_patterns = [pair for part in old for pair in part.get("patternProperties", {}).items()]
        for pattern, rule in patterns.items():
            yield from self.of([was for same, was in old_patterns if same == pattern], rule, others)
        if rule := new.get("additionalProperties"):
            yield from self.of(_all(old, "additionalProperties"), rule, others)
            # The rule now also takes in whatever the old schema described and this one does not.
            for name in sorted({name for part in old for name in part.get("properties", {})}):
                if not _described(new, name):
                    before = [schema for part in old for schema in _rules_for(part, name)]
                    yield from self.of(before, rule, (*path, name))
            for pattern, was in old_patterns:
                if pattern not in patterns:
                    yield from self.of([was], rule, others)
        if (rule := new.get("propertyNames")) and not self.accepts(
            _all(old, "propertyNames"), rule
        ):
            yield _say(path, "has a new or tighter propertyNames")
        for keyword in ("unevaluatedProperties", "unevaluatedItems"):
            if rule := new.get(keyword):
                kept = [p[keyword] for p in old if keyword in p and _reach(p) <= _reach(new)]
                if not self.accepts(kept, rule):
                    yield _say(path, f"has a new or tighter {keyword}")

    def _items(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        longest = max(len(part.get("prefixItems", ())) for part in [*old, new])
        for index in range(longest + 1):
            if rule := _item(new, index):
                yield from self.of([_item(part, index) for part in old], rule, (*path, ITEMS))

    def _choices(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        former = [branches for keyword in _CHOICES for branches in _all(old, keyword)]
        no_choice: list[Schema] = [{}]
        for keyword in _CHOICES:
            if keyword not in new or any(_same(new[keyword], was) for was in _all(old, keyword)):
                continue
            branches = new[keyword]
            if not any(self._covered(old, was, branches) for was in [*former, no_choice]):
                yield _say(path, f"has a new or tighter {keyword}")
            elif keyword == "oneOf" and not self._still_exclusive(old, branches):
                yield _say(path, "could match more than one choice of its oneOf")

    def _covered(self, old: list[Schema], was: list[Schema], branches: list[Schema]) -> bool:
        """Whether some branch accepts the data of each former one.

        A field counts as new only in a branch that keeps its place. Otherwise any branch of
        optional fields would seem to stand in for one that was removed.
        """
        kept = branches if len(branches) >= len(was) else []
        return all(
            any(self.accepts([*old, former], same) for same in kept[index : index + 1])
            or any(_EXACT.accepts([*old, former], branch) for branch in branches)
            for index, former in enumerate(was)
        )

    def _still_exclusive(self, old: list[Schema], branches: list[Schema]) -> bool:
        """Data that matches two branches fails a oneOf, so loosening one can refuse data."""
        for was in _all(old, "oneOf"):
            if len(was) == len(branches) and all(map(_EXACT.accepts, ([b] for b in branches), was)):
                return True
        shared = [_only(part, ("type", "required")) for part in old]
        return all(_impossible([*shared, *pair]) for pair in combinations(branches, 2))

    def _conditions(self, old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
        if "not" in new and not any(_EXACT.accepts([new["not"]], was) for was in _all(old, "not")):
            yield _say(path, "has a new or wider not")
        if "if" in new:
            same = [part for part in old if _same(part.get("if"), new["if"])]
            for keyword in ("then", "else"):
                before = [*old, *_all(same, keyword)]
                yield from self.of(before, new.get(keyword, {}), path)
        for name, rule in new.get("dependentSchemas", {}).items():
            before = [was[name] for was in _all(old, "dependentSchemas") if name in was]
            for sentence in self.of([*old, *before], rule, path):
                yield f"{sentence} when {spell((*path, name))} is present"


_EXACT = _Comparison(new_fields=False)


def _values(old: list[Schema], new: Schema, path: Path) -> Iterator[str]:
    bounds = {"allOf": [{}, *(_only(part, BOUNDS) for part in old)]}
    for keyword, value in new.items():
        if keyword in TEXT_RULES and value not in _all(old, keyword):
            yield _say(path, f"has a new or changed {keyword}")
        elif keyword in BOUNDS and not _within(bounds, {keyword: value}):
            if new == NEVER:
                yield _say(path, "is no longer allowed")
            elif keyword == "enum" and _all(old, keyword):
                yield _say(path, "loses a value of its enum")
            else:
                yield _say(path, f"has a new or tighter {keyword}")
    for group in _GROUPS:
        rules = _only(new, group)
        if rules and not any(_same(rules, _only(part, group)) for part in old):
            yield _say(path, f"has a new or changed {next(iter(rules))}")


def _within(narrow: Schema, wide: Schema) -> bool:
    if any(_same(wide, _only(part, tuple(wide))) for part in narrow["allOf"]):
        return True
    canonical = jsonschema_rs.canonicalize
    return canonical(wide).covers(canonical(narrow)) == Containment.YES


def _impossible(schemas: list[Schema]) -> bool:
    try:
        together = jsonschema_rs.canonicalize({"allOf": schemas}, offline=True)
    # A recursive reference cannot be resolved outside its own document.
    except ValueError:
        return False
    return together.satisfiability() == Satisfiability.NO


def _same(one: object, other: object) -> bool:
    """Values are compared as JSON text, because in Python `True == 1`."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _parts(schema: Schema) -> Iterator[Schema]:
    yield schema
    for part in schema.get("allOf", ()):
        yield from _parts(part)


def _alongside(schema: Schema) -> Iterator[Schema]:
    """The schema, and every schema inside it that may apply to the same value."""
    yield schema
    inner = [part for keyword in ("allOf", *_CHOICES) for part in schema.get(keyword, ())]
    inner += _only(schema, ("if", "then", "else")).values()
    for part in [*inner, *schema.get("dependentSchemas", {}).values()]:
        yield from _alongside(part)


def _names(schema: Schema) -> set[str]:
    """The fields that a schema mentions."""
    parts = _alongside(schema)
    return {
        name for part in parts for name in [*part.get("properties", ()), *part.get("required", ())]
    }


def _reach(schema: Schema) -> set[tuple[str, object]]:
    """What a schema describes, which its `unevaluated…` keywords therefore leave alone."""
    reach: set[tuple[str, object]] = set()
    for part in _alongside(schema):
        reach |= {
            (key, name) for key in ("properties", "patternProperties") for name in part.get(key, ())
        }
        reach |= {("prefixItems", index) for index in range(len(part.get("prefixItems", ())))}
        reach |= {(key, "") for key in ("additionalProperties", "items", "contains") if key in part}
    return reach


def _described(schema: Schema, name: str) -> list[Schema]:
    """The rules that a schema has for a field by its name, or by a pattern of names."""
    rules = [
        rule
        for pattern, rule in schema.get("patternProperties", {}).items()
        if jsonschema_rs.is_valid({"pattern": pattern}, name)
    ]
    return rules + list(_only(schema.get("properties", {}), (name,)).values())


def _rules_for(schema: Schema, name: str) -> list[Schema]:
    return _described(schema, name) or _all([schema], "additionalProperties")


def _item(schema: Schema, index: int) -> Schema:
    leading = schema.get("prefixItems", ())
    rule: Schema = leading[index] if index < len(leading) else schema.get("items", {})
    return rule


def _all(schemas: list[Schema], keyword: str) -> list[Any]:
    return [schema[keyword] for schema in schemas if keyword in schema]


def _only(schema: Schema, keywords: tuple[str, ...]) -> Schema:
    return {keyword: schema[keyword] for keyword in keywords if keyword in schema}


def _say(path: Path, what: str) -> str:
    return f"{spell(path) or 'data'} {what}"
