"""The ids, names, emails and hosts that a pasted message could hold.

Nothing here tries to understand a sentence. Every stretch of the text that could be an id is
offered, and the database says which of them exist.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit
from uuid import UUID

import idna

from webhooks.contract.refusals import TooLarge
from webhooks.contract.typed_input import MAX_TEXT

# Enough for an email with the thread below it.
MAX_LENGTH = 20_000
# Each term costs a look into every index of references.
MAX_TERMS = 10_000
# An id of more pieces than this is found only if it stands alone as a word.
_MOST_PIECES = 8
# "INV 2027 15" is found within a sentence. An id with more spaces has to be the whole text.
_MOST_SPACES = 2

_UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])", re.I)
_EMAIL = re.compile(r"(?<!\w)\w[\w.+'-]{0,63}@[\w-]+(?:\.[\w-]+)+")
_ADDRESS = re.compile(
    r"https?://[^\s\"<>]+|(?<![\w-])[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/[^\s\"<>]*)?|\blocalhost\b",
    re.I,
)
# An id starts where a piece starts, and ends where one ends.
_PIECE = re.compile(
    rf"""
    {_UUID.pattern} | {_EMAIL.pattern}
    | [a-z]+(?=[0-9]+(?![a-z0-9]))  # A label that touches a number, as in "No1234".
    | [a-z0-9]+
    | [^\W_a-z0-9]+  # Other alphabets, some of which leave no space around a number.
    | \#  # Some shops make it part of the order's id.
    """,
    re.I | re.X,
)
_SEPARATORS = re.compile(r"""[\s,;"“”„«»<>()\[\]{}|]+""")
_DIGIT = re.compile("[0-9]")
_WRAPPING = (
    " \"'`*#.,;:!?<>()[]{}“”„«»\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
)
# People leave these off a company's name.
_LEGAL_FORMS = re.compile(
    r"( (ab|ag|as|bv|co|corp|gmbh|inc|kg|limited|llc|llp|ltd|nv|oy|plc|pty|sa|sarl|sas|sl|srl))+$"
)


class PastedText:
    def __init__(self, pasted: str) -> None:
        if len(pasted) > MAX_LENGTH:
            raise TooLarge(
                f"That is over {MAX_LENGTH:,} characters. Paste only the part with the id."
            )
        self.text = _visible(pasted)
        self.bare = self.text.strip(_WRAPPING)
        # The spellings of the id that the text is, if it is nothing else.
        self.whole = _spellings({pasted.strip(), self.text, self.bare})

    @cached_property
    def terms(self) -> set[str]:
        """Every id that the text could hold."""
        words = set(_SEPARATORS.split(self.text))
        words |= {word.strip(_WRAPPING) for word in words}
        terms = _spellings({*words, *self._stretches(), *_UUID.findall(self.text)})
        if len(terms) > MAX_TERMS:
            raise TooLarge("That could hold too many ids. Paste only the part with the id.")
        return terms

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Each URL or host name as it was typed, with its host. An email's domain is not one."""
        typed = (each.strip(_WRAPPING) for each in _ADDRESS.findall(_EMAIL.sub(" ", self.text)))
        return {address: host for address in typed if (host := host_of(address))}

    def mention_of(self, name: str) -> str | None:
        """The name, less its legal form, if the text has its words in any case and punctuation."""
        wanted = short_name(name)
        return wanted if wanted and f" {wanted} " in self._as_name_words else None

    def unmatched(self, matched: Iterable[str]) -> list[str]:
        """The words with a digit in them that remain when the matched ones are taken out."""
        inside = {at for piece in self._pieces for at in range(piece.start() + 1, piece.end())}
        rest = list(self.text)
        for word in matched:
            pattern = r"\W+".join(map(re.escape, word.split()))
            for found in re.finditer(pattern, self.text, re.I):
                if inside.isdisjoint(found.span()):
                    rest[found.start() : found.end()] = " " * len(found[0])
        words = (word.strip(_WRAPPING + "/&+_-") for word in _SEPARATORS.split("".join(rest)))
        return list(dict.fromkeys(filter(_DIGIT.search, words)))

    @cached_property
    def _pieces(self) -> list[re.Match[str]]:
        return list(_PIECE.finditer(self.text))

    @cached_property
    def _as_name_words(self) -> str:
        return f" {_name_words(self.text)} "

    def _stretches(self) -> Iterator[str]:
        for index, first in enumerate(self._pieces):
            for last in self._pieces[index : index + _MOST_PIECES]:
                stretch = self.text[first.start() : last.end()]
                spaces = stretch.count(" ")
                if spaces > _MOST_SPACES:
                    break
                if not spaces or _DIGIT.search(last[0]):
                    yield stretch


def ids(terms: Iterable[str]) -> dict[UUID, str]:
    """The terms that are UUIDs, each with the way in which it was typed."""
    return {UUID(term): term for term in terms if _UUID.fullmatch(term)}


def short_name(name: str) -> str:
    """What people call a company: "blue bottle" for "Blue Bottle, Inc."."""
    return _LEGAL_FORMS.sub("", _name_words(name))


def host_of(address: str) -> str | None:
    with suppress(ValueError, idna.IDNAError):
        name = (urlsplit(address if "://" in address else f"//{address}").hostname or "").strip(".")
        ascii_name = name if name.isascii() else idna.encode(name, uts46=True).decode()
        return ascii_name.removeprefix("www.")
    return None


def _name_words(text: str) -> str:
    """In lower case and without punctuation. Initials such as "S.A." become one word."""
    plain = re.sub(r"(?<=\b\w)\.(?=\w\b)", "", unicodedata.normalize("NFKC", text).lower())
    return " ".join(re.findall(r"\w+", plain))


def _spellings(terms: set[str]) -> set[str]:
    """The indexes ignore the case of ASCII letters only, so others are tried in each case."""
    possible = {term for term in terms if 0 < len(term) <= MAX_TEXT and term.isprintable()}
    others = {term for term in possible if not term.isascii()}
    return possible | {spell(term) for term in others for spell in (str.lower, str.upper)}


def _visible(text: str) -> str:
    """Without what mail and chat programs add: invisible marks, odd spaces and odd hyphens."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = re.sub("[\u2010-\u2013\u2212]", "-", plain)
    return "".join(c for c in plain if not unicodedata.category(c).startswith("C"))
