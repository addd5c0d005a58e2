"""One search for whatever a merchant's message holds: an id, a name, an email or a host.

Many merchants have an order 1234. If the text names a merchant, only its records are answers.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from django.db.models import Q

from merchants.models import Merchant
from webhooks.contract import urls
from webhooks.history import references
from webhooks.models import Delivery, Endpoint, Event, RejectedPublish
from webhooks.models.event import REFERENCES
from webhooks.support import pasted_text, rejected_publishes

MOST = 50


@dataclass(frozen=True)
class Found:
    events: list[Event] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    endpoints: list[Endpoint] = field(default_factory=list)
    merchants: list[Merchant] = field(default_factory=list)
    rejected: list[RejectedPublish] = field(default_factory=list)
    # Ids in the text that only merchants other than the named ones have.
    elsewhere: list[str] = field(default_factory=list)

    @property
    def payments(self) -> list[Event | Delivery | RejectedPublish]:
        return [*self.events, *self.deliveries, *self.rejected]

    @property
    def all(self) -> list[Event | Delivery | Endpoint | Merchant | RejectedPublish]:
        return [*self.payments, *self.endpoints, *self.merchants]


def find(pasted: str) -> Found:
    """Look for the text as a whole and, if that finds nothing, for each of its words."""
    whole, text = pasted_text.as_a_whole(pasted), pasted_text.bare(pasted)
    found = replace(
        _payments(whole), endpoints=_endpoints(whole), merchants=_merchants(whole, text)
    )
    return found if found.all else _by_word(text, pasted_text.by_word(pasted))


def _by_word(text: str, terms: set[str]) -> Found:
    named, naming = _named_in(text, terms)
    endpoints = _endpoints(terms, [merchant.id for merchant in named])
    merchants = named or _merchants(terms)
    owners = {merchant.id for merchant in merchants} | {each.merchant_id for each in endpoints}
    if not owners:
        return _payments(terms)
    # What is left may be one id with a space in it.
    rest = " ".join(word for word in pasted_text.name_words(text) if word not in naming)
    found = _payments(terms | pasted_text.as_a_whole(rest), owners)
    if not found.payments:
        # A word that is a merchant's id may just as well be someone's order number.
        ambiguous = {term for term in terms if term.casefold() in naming}
        others = _payments(terms - ambiguous)
        found = (
            Found(elsewhere=_references_of(others, terms))
            if others.payments
            else _payments(ambiguous)
        )
    return replace(found, endpoints=endpoints, merchants=merchants)


def _named_in(text: str, terms: set[str]) -> tuple[list[Merchant], set[str]]:
    """The merchants whose id, name or email is in the text, and the words that name them."""
    words = pasted_text.name_words(text)
    places = {
        words[start:end]: set(range(start, end))
        for start in range(len(words))
        for end in range(start + 1, min(start + pasted_text.MAX_WORDS, len(words)) + 1)
    }
    single = {term.casefold() for term in terms} | set(words)
    matches = []
    # Compared here, since SQLite ignores the case of ASCII letters only.
    for id, name, email in Merchant.objects.values_list("id", "name", "email"):
        phrases: list[tuple[str, ...]] = [
            (each,) for each in (id.casefold(), email.casefold()) if each in single
        ]
        phrases += filter(places.__contains__, [pasted_text.name_words(name)])
        matches += [(id, phrase, places.get(phrase, set())) for phrase in phrases]
    # "Corner Shop" does not also name a merchant called "Shop".
    kept = {
        (id, phrase)
        for id, phrase, at in matches
        if not any(at and at < longer for _, _, longer in matches)
    }
    merchants = Merchant.objects.filter(id__in=[id for id, _ in kept]).order_by("name")[:MOST]
    return list(merchants), {word for _, phrase in kept for word in phrase}


def _merchants(terms: set[str], name: str = "") -> list[Merchant]:
    wanted = Q(references.in_any_case("id", terms))
    for term in terms:
        if "@" in term:
            wanted |= Q(email__iexact=term)
        elif host := pasted_text.host(term):
            wanted |= Q(email__iendswith=f"@{host}")
    if len(name) >= 3 and not name.isdigit():
        wanted |= Q(name__icontains=name)
    return list(Merchant.objects.filter(wanted).order_by("name")[:MOST])


def _payments(terms: set[str], owners: Collection[str] | None = None) -> Found:
    ids = pasted_text.ids(terms)
    events = Event.objects.filter(id__in=ids | references.event_ids(terms, owners, MOST))
    deliveries = Delivery.objects.filter(id__in=ids).select_related("event", "endpoint")
    rejected = rejected_publishes.about(terms)
    if owners is not None:
        events, rejected = events.filter(merchant__in=owners), rejected.filter(merchant__in=owners)
        deliveries = deliveries.filter(endpoint__merchant__in=owners)
    newest = events.defer("body").select_related("merchant").order_by("-accepted_at")
    return Found(
        list(newest[:MOST]), list(deliveries.defer("event__body")), rejected=list(rejected[:MOST])
    )


def _references_of(found: Found, terms: set[str]) -> list[str]:
    """Which of the terms found these records."""
    values = {str(each.pk) for each in (*found.events, *found.deliveries)}
    values |= {
        getattr(each, name) or ""
        for each in (*found.events, *found.rejected)
        for name in REFERENCES
    }
    typed = {term.lower() for term in terms} | set(map(str, pasted_text.ids(terms)))
    return sorted(value for value in values if value.lower() in typed)


def _endpoints(terms: set[str], owners: Collection[str] = ()) -> list[Endpoint]:
    wanted = Q(id__in=pasted_text.ids(terms))
    for host in filter(None, map(pasted_text.host, terms)):
        wanted |= Q(
            url__contains=host, url__regex=rf"^https?://([^/?]*\.)?{re.escape(host)}([:/?]|$)"
        )
    endpoints = Endpoint.objects.filter(wanted, Q(merchant__in=owners) if owners else Q())
    found = list(endpoints.select_related("merchant", "state").order_by("-created_at")[:MOST])
    # The query is hidden from staff, so comparing it would let them confirm a guess at it.
    addresses = set(map(urls.without_query, terms))
    return [endpoint for endpoint in found if str(endpoint) in addresses] or found
