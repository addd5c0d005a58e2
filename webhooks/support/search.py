"""One search for whatever a merchant's message holds: an id, an email or a host."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from uuid import UUID

import idna
from django.db.models import Q

from merchants.models import Merchant
from webhooks.contract import urls
from webhooks.contract.refusals import TooLarge
from webhooks.models import Delivery, Endpoint, Event, Lookup, RejectedPublish
from webhooks.support import rejected_publishes

MAX_LENGTH = 2500
MAX_WORDS = 60
MOST = 50

_UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])", re.I)
_SEPARATORS = re.compile(r"""[\s,;"“”„«»<>()\[\]{}|]+""")
_LABEL = re.compile(r"^[a-z_.-]*(?::(?!//)|=|#)", re.I)
_WRAPPING = (
    " \"'`*#.,;:!?<>()[]{}“”„«»\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
)


@dataclass(frozen=True)
class Found:
    events: list[Event]
    deliveries: list[Delivery]
    endpoints: list[Endpoint]
    merchants: list[Merchant]
    rejected: list[RejectedPublish] = field(default_factory=list)

    @property
    def all(self) -> list[Event | Delivery | Endpoint | Merchant | RejectedPublish]:
        return [*self.events, *self.deliveries, *self.endpoints, *self.merchants, *self.rejected]


def find(pasted: str) -> Found:
    """Look for the text as a whole and, if that finds nothing, for each of its words."""
    whole = _look_up(_whole(pasted), by_name=_visible(pasted).strip(_WRAPPING))
    return whole if whole.all else _look_up(_words(pasted))


def terms(pasted: str) -> set[str]:
    """Every id that the text could mean, in each case."""
    return _spellings(_whole(pasted) | _words(pasted))


def _whole(pasted: str) -> set[str]:
    if len(pasted) > MAX_LENGTH:
        raise TooLarge(f"That is over {MAX_LENGTH:,} characters. Paste only the part with the id.")
    text = _visible(pasted)
    return _printable({pasted.strip(), text, text.strip(_WRAPPING)})


def _words(pasted: str) -> set[str]:
    text = _visible(pasted)
    words = set(_SEPARATORS.split(text))
    if len(words) > MAX_WORDS:
        raise TooLarge(f"That is over {MAX_WORDS} words. Paste only the part with the id.")
    words |= {_LABEL.sub("", word) for word in words}
    return _printable(words | {word.strip(_WRAPPING) for word in words} | set(_UUID.findall(text)))


def _printable(terms: set[str]) -> set[str]:
    return {term for term in terms if term and term.isprintable()}


def _spellings(terms: set[str]) -> set[str]:
    return {spelling for term in terms for spelling in (term, term.lower(), term.upper())}


def _visible(text: str) -> str:
    """Without what mail and chat programs add: invisible marks, odd spaces and odd hyphens."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = re.sub("[\u2010-\u2013\u2212]", "-", plain)
    return "".join(c for c in plain if not unicodedata.category(c).startswith("C"))


def _look_up(terms: set[str], by_name: str = "") -> Found:
    spellings = _spellings(terms)
    ids = {UUID(term) for term in terms if _UUID.fullmatch(term)}
    merchants = _merchants(terms, spellings, by_name)
    deliveries = Delivery.objects.select_related("event", "endpoint").defer("event__body")
    return Found(
        _events(spellings, ids, merchants),
        list(deliveries.filter(id__in=ids)),
        _endpoints(terms, ids),
        merchants,
        list(rejected_publishes.about(spellings)[:MOST]),
    )


def _merchants(terms: set[str], spellings: set[str], name: str) -> list[Merchant]:
    wanted = Q(id__in=spellings)
    for term in terms:
        if "@" in term:
            wanted |= Q(email__iexact=term)
        elif host := _host(term):
            wanted |= Q(email__iendswith=f"@{host}")
    if len(name) >= 3 and not name.isdigit():
        wanted |= Q(name__icontains=name)
    return list(Merchant.objects.filter(wanted).order_by("name")[:MOST])


def _events(spellings: set[str], ids: set[UUID], merchants: list[Merchant]) -> list[Event]:
    events = Event.objects.defer("body").select_related("merchant")
    named = Lookup.objects.filter(value__in=spellings).values("event")
    matches = [events.filter(id__in=ids), events.filter(id__in=named)] + [
        events.filter(**{f"{column}__in": spellings}).order_by(f"-{column}", "-accepted_at")
        for column in ("order_id", "payment_id", "subject")
    ]
    # Many merchants have an order 1234. One who is named beside it narrows the search.
    for scope in [Q(merchant__in=merchants), Q()] if merchants else [Q()]:
        if found := {event for rows in matches for event in rows.filter(scope)[:MOST]}:
            return sorted(found, key=lambda event: event.accepted_at, reverse=True)[:MOST]
    return []


def _endpoints(terms: set[str], ids: set[UUID]) -> list[Endpoint]:
    wanted = Q(id__in=ids)
    for host in filter(None, map(_host, terms)):
        wanted |= Q(
            url__contains=host, url__regex=rf"^https?://([^/?]*\.)?{re.escape(host)}([:/?]|$)"
        )
    endpoints = Endpoint.objects.filter(wanted).select_related("merchant", "state")
    found = list(endpoints.order_by("-created_at")[:MOST])
    # The query is hidden from staff, so comparing it would let them confirm a guess at it.
    addresses = set(map(urls.without_query, terms))
    return [endpoint for endpoint in found if str(endpoint) in addresses] or found


def _host(term: str) -> str | None:
    with suppress(ValueError, idna.IDNAError):
        host = (urlsplit(term if "://" in term else f"//{term}").hostname or "").rstrip(".")
        if "@" not in term and " " not in host and ("." in host or host == "localhost"):
            ascii_host = host if host.isascii() else idna.encode(host, uts46=True).decode()
            return ascii_host.removeprefix("www.")
    return None
