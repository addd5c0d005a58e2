"""The ids and names that a pasted message could hold."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import UUID

import idna

from webhooks.contract.refusals import TooLarge

MAX_LENGTH = 2500
MAX_WORDS = 60

_UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])", re.I)
_SEPARATORS = re.compile(r"""[\s,;"“”„«»<>()\[\]{}|]+""")
# As in "order:1234", "no.1234" and "No1234", which is what the numero sign is normalised to.
_LABEL = re.compile(r"^(?:[a-z_.-]*(?::(?!//)|=|#|\.(?=\d))|n[or]°?(?=\d)|n°)", re.I)
_POSSESSIVE = re.compile("['\N{RIGHT SINGLE QUOTATION MARK}]s$", re.I)
_WRAPPING = (
    " \"'`*#.,;:!?<>()[]{}“”„«»\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
)


def as_a_whole(pasted: str) -> set[str]:
    if len(pasted) > MAX_LENGTH:
        raise TooLarge(f"That is over {MAX_LENGTH:,} characters. Paste only the part with the id.")
    return _spellings({pasted.strip(), _visible(pasted), bare(pasted)})


def by_word(pasted: str) -> set[str]:
    text = _visible(pasted)
    words = set(_SEPARATORS.split(text))
    if len(words) > MAX_WORDS:
        raise TooLarge(f"That is over {MAX_WORDS} words. Paste only the part with the id.")
    words |= {_LABEL.sub("", word) for word in words}
    words |= {word.strip(_WRAPPING) for word in words}
    listed = {part for word in words for part in _listed_in(word)}
    return _spellings(words | listed | set(_UUID.findall(text)))


def terms(pasted: str) -> set[str]:
    """Every id that the text could mean."""
    return as_a_whole(pasted) | by_word(pasted)


def bare(pasted: str) -> str:
    return _visible(pasted).strip(_WRAPPING)


def name_words(text: str) -> tuple[str, ...]:
    """The form in which a name is looked for in a message."""
    words = _SEPARATORS.split(unicodedata.normalize("NFKC", text).casefold())
    plain = (_POSSESSIVE.sub("", word.strip(_WRAPPING)).strip(_WRAPPING) for word in words)
    return tuple(word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'") for word in plain if word)


def ids(terms: set[str]) -> set[UUID]:
    return {UUID(term) for term in terms if _UUID.fullmatch(term)}


def host(term: str) -> str | None:
    with suppress(ValueError, idna.IDNAError):
        name = (urlsplit(term if "://" in term else f"//{term}").hostname or "").rstrip(".")
        if "@" not in term and " " not in term and ("." in name or name == "localhost"):
            ascii_name = name if name.isascii() else idna.encode(name, uts46=True).decode()
            return ascii_name.removeprefix("www.")
    return None


def _listed_in(word: str) -> list[str]:
    """The ids in "1234/1235". Parts that do not look alike, as in "INV/2026/7", are one id."""
    parts = re.split("[/&+]", word)
    patterns = {re.sub(r"\d+", "0", part) for part in parts}
    alike = len(patterns) == 1 or len(set(map(len, parts))) == 1
    return parts[:MAX_WORDS] if alike else []


def _spellings(terms: set[str]) -> set[str]:
    """The indexes ignore the case of ASCII letters only, so others are tried in each case."""
    printable = {term for term in terms if term and term.isprintable()}
    others = {term for term in printable if not term.isascii()}
    return printable | {spell(term) for term in others for spell in (str.lower, str.upper)}


def _visible(text: str) -> str:
    """Without what mail and chat programs add: invisible marks, odd spaces and odd hyphens."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = re.sub("[\u2010-\u2013\u2212]", "-", plain)
    return "".join(c for c in plain if not unicodedata.category(c).startswith("C"))
