"""How a field of an event's `data` is spelt: `items[].sku`, or `metadata["shop.channel"]`."""

import json
import re

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

Path = tuple[str, ...]
# The steps for every item of a list, and for an object's unnamed fields. No key in a schema or a
# filter can hold U+0000, so keys that are really called [] or * stay distinct from these.
ITEMS, OTHERS = "\0[]", "\0*"

# A JSON string with no U+0000 in it.
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?!0000)[0-9a-fA-F]{4})*"'
_BRACKETS = re.compile(rf"\[({_STRING}|)\]")
# The same as people type it: as in JSONPath or jq, or with a phone's curly quotes.
_TYPED_BRACKETS = re.compile(
    rf"\.?\[\s*(?:(?P<json>{_STRING})|['\u2018](?P<single>[^'\u2019]*)['\u2019]"
    r"|[\u201c\u201e](?P<curly>[^\u201c\u201d]*)[\u201c\u201d]|\*?)\s*\]"
)
# A name that needs no quotes.
_PLAIN = re.compile(r"[\w$@-]+")
# What is left of quotes or brackets that were meant to hold a key together.
_STRAY = re.compile(r"""(^|[.\[])\s*["'\u2018\u201c]|\[[^\]]*(\.|$)""")
# A position in a list. Taken as part of a key's name, it would quietly match no event.
_POSITION = re.compile(r"\[\s*-?\d+\s*\]")


def spell(path: Path) -> str:
    return "".join(map(_spell_step, path)).removeprefix(".")


def path_of(spelt: str) -> Path:
    """The steps of what `tidy` returned. Where a name or a dot is missing, a step is empty."""
    first, *rest = _BRACKETS.split(spelt)
    steps = first.split(".") if first or not rest else []
    for quoted, following in zip(rest[::2], rest[1::2], strict=True):
        steps.append(json.loads(quoted) if quoted else ITEMS)
        unjoined, *names = following.split(".")
        steps += [""] if unjoined else names
    return tuple(steps)


def has_quoted_key(spelt: str) -> bool:
    return any(_BRACKETS.findall(spelt))


def tidy(typed: object, field: str) -> str:
    """A path as someone typed it, with its brackets in the one spelling that is stored."""
    tidied = _TYPED_BRACKETS.sub(_tidy_brackets, typed_input.line(typed, field))
    spelt = typed_input.line(tidied, field)
    unquoted = _BRACKETS.sub("", spelt)
    if _POSITION.search(unquoted):
        raise Invalid(
            "cannot pick an item by its position. Write items[] for any item, or quote a key "
            'that has such a name, as in metadata["a[0]"].',
            field,
        )
    if _STRAY.search(unquoted):
        raise Invalid('has a stray quote or bracket. Quote a key as in metadata["a.b"].', field)
    return spelt


def _spell_step(step: str) -> str:
    if step == ITEMS:
        return "[]"
    if step == OTHERS:
        return ".*"
    return f".{step}" if _PLAIN.fullmatch(step) else _quoted(step)


def _tidy_brackets(found: re.Match[str]) -> str:
    if found.lastgroup is None:
        return "[]"
    key = found[found.lastgroup]
    return _quoted(json.loads(key) if found.lastgroup == "json" else key)


def _quoted(key: str) -> str:
    return f"[{json.dumps(key, ensure_ascii=False)}]"
