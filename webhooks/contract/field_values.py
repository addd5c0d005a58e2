"""The values that an event's `data` has at each path, in the forms that filters compare.

A merchant can have 1,000 predicates, and they are judged in the commit that all publishers share.
So no predicate reads the data itself. Each part of the data is read at most once, when the first
predicate needs it, into a set or a pair of bounds that answers the others at once. The cost of an
event then grows with its size, and hardly with the number of predicates.
"""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from webhooks.contract.field_paths import ITEMS, Path

# The most list items that are read on the way to one field.
MOST_ITEMS = 1000
# Text that counts as a number, since metadata often holds numbers as text.
NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]{1,20})?")
# A number that would need more zeros than a numeral can have keeps its exponent.
_MOST_ZEROS = 20

Kind = TypeVar("Kind")


class Values:
    """Parsed JSON values that share a path. There are several if the path goes through a list."""

    def __init__(self, values: list[Any], items_read: int = 0) -> None:
        self._values, self._items_read = values, items_read
        self._kinds = set(map(type, values))
        self._below: dict[str, Values | None] = {}

    def at(self, path: Path) -> "Values | None":
        """The values further down, or None if the lists on the way are too long to read."""
        found = self
        for step in path:
            if step not in found._below:
                found._below[step] = found._step(step)
            if (below := found._below[step]) is None:
                return None
            found = below
        return found

    @property
    def present(self) -> bool:
        return bool(self._kinds - {type(None)})

    @cached_property
    def keys(self) -> set[str]:
        """Equal values have equal keys: `EUR` and `eur`, or `10`, `10.0` and `"10"`.

        They are text because Python hashes numbers predictably, so chosen ones could all collide.
        """
        return {
            *map(str.casefold, self._of(str)),
            *map(_without_final_zeros, self._numerals),
            *map(str, self._of(int)),
            *map(_key_of_fraction, self._of(Decimal)),
            *(str(truth).lower() for truth in set(self._of(bool))),
        }

    @cached_property
    def bounds(self) -> tuple[Decimal, ...]:
        """The least and the greatest number, or nothing if no value is a number."""
        numbers = [*self._of(Decimal), *map(Decimal, self._numerals)]
        if whole := self._of(int):
            numbers += Decimal(min(whole)), Decimal(max(whole))
        return (min(numbers), max(numbers)) if numbers else ()

    @cached_property
    def _numerals(self) -> list[str]:
        return list(filter(NUMERAL.fullmatch, set(self._of(str))))

    @cached_property
    def _members(self) -> dict[str, list[Any]]:
        members = defaultdict(list)
        for name, value in chain.from_iterable(map(dict.items, self._of(dict))):
            members[name].append(value)
        return members

    def _step(self, step: str) -> "Values | None":
        if step != ITEMS:
            return Values(self._members.get(step, []), self._items_read)
        lists = self._of(list)
        items_read = self._items_read + sum(map(len, lists))
        return None if items_read > MOST_ITEMS else Values([*chain(*lists)], items_read)

    def _of(self, kind: type[Kind]) -> list[Kind]:
        if kind not in self._kinds:
            return []
        if len(self._kinds) == 1:
            return self._values
        return [value for value in self._values if type(value) is kind]


def _key_of_fraction(number: Decimal) -> str:
    if not number:
        return "0"
    if abs(number.adjusted()) <= _MOST_ZEROS:
        return _without_final_zeros(f"{number:f}")
    digits, _, exponent = f"{number:e}".partition("e")
    return f"{_without_final_zeros(digits)}e{exponent}"


def _without_final_zeros(numeral: str) -> str:
    trimmed = numeral.rstrip("0").removesuffix(".") if "." in numeral else numeral
    return "0" if trimmed == "-0" else trimmed
