"""One search for whatever a merchant's message holds: an id, a name, an email or a host.

Many merchants have an order 1234, and any number in a sentence may be someone's order. So nothing
is guessed and nothing is left out: each match comes with its word and its merchant.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from django.db.models import Model, QuerySet

from merchants.models import Merchant
from webhooks.contract import urls
from webhooks.history import references
from webhooks.models import Delivery, Endpoint, Event, RejectedPublish
from webhooks.models.event import REFERENCES
from webhooks.support import pasted_text, rejected_publishes
from webhooks.support.pasted_text import PastedText

# How many records of each kind are listed.
MOST = 100
# A shorter text would be part of too many merchants' names.
_SHORTEST_PART_OF_NAME = 3
# A text that matches one of these names its merchant.
_NAMING = (Merchant, Endpoint)


@dataclass(frozen=True)
class Match:
    model: type[Model]
    id: object
    word: str
    merchant_id: str


@dataclass(frozen=True)
class Found:
    # By kind, best first, each with the word that found it.
    records: dict[type[Model], list[tuple[Model, str]]]
    # Every word that matched, also those whose records are too many to list.
    matched: list[str]
    # The words that look like ids, and matched nothing.
    unmatched: list[str]
    # Whether the whole text is an id of what was found.
    exact: bool
    # The merchants that the text names, if its payments are all other merchants'.
    named_in_vain: list[Model]

    @property
    def all(self) -> list[Model]:
        return [record for rows in self.records.values() for record, _ in rows]


def find(pasted: str, may_see: Callable[[type[Model]], bool] = lambda model: True) -> Found:
    """Look for the whole text as one id and, if nothing has that id, for all that it holds."""
    text = PastedText(pasted)
    matches = list(_with_id(text.whole))
    exact = bool(matches)
    if not exact:
        matches = [*_with_id(text.terms), *_merchants_named(text), *_endpoints_named(text)]
    named = _named(matches)
    if named and not exact:
        # Theirs may not be among the newest of those that share an order number.
        matches += _with_reference(text.terms, named)
    matches = [match for match in (*matches, *_names_containing(text)) if may_see(match.model)]
    shared_by = Counter(match.word for match in set(matches))
    # A word that few records have says more than one that many have.
    matches.sort(
        key=lambda match: (-named[match.merchant_id], shared_by[match.word], -len(match.word))
    )
    words = list(dict.fromkeys(match.word for match in matches))
    records = _records(matches)
    owners = {match.merchant_id for match in matches if match.model not in _NAMING}
    in_vain = records.get(Merchant, []) if owners and owners.isdisjoint(named) else []
    unmatched = [] if exact else text.unmatched(words)
    return Found(records, words, unmatched, exact, [merchant for merchant, _ in in_vain])


def events(
    among: QuerySet[Event], pasted: str, field: str = "", merchant_id: str | None = None
) -> QuerySet[Event]:
    """Those that `find` would list, for a list's filter. `field` narrows it to one reference."""
    text = PastedText(pasted)

    def having(terms: set[str]) -> QuerySet[Event]:
        if field:
            return among.filter(references.in_any_case(field, terms))
        return among.filter(id__in=references.event_ids(terms, pasted_text.ids(terms), merchant_id))

    whole = having(text.whole)
    return whole if whole.exists() else having(text.terms)


def merchant_ids(pasted: str) -> set[str]:
    """The merchants whose id, email or name the whole text is.

    A part would not do, since the answer can decide whose deliveries are stopped.
    """
    text = PastedText(pasted)
    whole = set(map(str.lower, text.whole))
    if exact := {match.merchant_id for match in _merchants_with_id(text.whole)}:
        return exact
    name = pasted_text.short_name(text.bare)
    return {
        id
        for id, other, email in Merchant.objects.values_list("id", "name", "email")
        if email.lower() in whole or (name and name == pasted_text.short_name(other))
    }


def _named(matches: list[Match]) -> Counter[str]:
    """The merchants that the text names, each with the length of the longest word that does."""
    named: Counter[str] = Counter()
    for match in matches:
        if match.model in _NAMING:
            named[match.merchant_id] = max(named[match.merchant_id], len(match.word))
    return named


def _with_id(terms: set[str]) -> Iterator[Match]:
    ids = pasted_text.ids(terms)
    owners = {Event: "merchant", Delivery: "endpoint__merchant", Endpoint: "merchant"}
    for model, owner in owners.items():
        for id, merchant_id in model._default_manager.filter(pk__in=ids).values_list("pk", owner):
            yield Match(model, id, ids[id], merchant_id)
    yield from _with_reference(terms)
    yield from _merchants_with_id(terms)


def _with_reference(terms: set[str], owners: Collection[str] | None = None) -> Iterator[Match]:
    for word, id, merchant_id in references.newest(terms, owners, MOST):
        yield Match(Event, id, word, merchant_id)
    rejected = rejected_publishes.about(terms)
    rejected = rejected if owners is None else rejected.filter(merchant__in=owners)
    typed = set(map(str.lower, terms))
    for id, merchant_id, *values in rejected.values_list("id", "merchant", *REFERENCES)[:MOST]:
        for value in values:
            if value.lower() in typed:
                yield Match(RejectedPublish, id, value, merchant_id)


def _merchants_with_id(terms: set[str]) -> Iterator[Match]:
    merchants = Merchant.objects.filter(references.in_any_case("id", terms))
    return (Match(Merchant, id, id, id) for id in merchants.values_list("id", flat=True))


def _merchants_named(text: PastedText) -> Iterator[Match]:
    """By their name, their email or its domain."""
    typed = set(map(str.lower, text.terms))
    hosts = {host: address for address, host in text.addresses.items()}
    # Compared here, since SQLite ignores the case of ASCII letters only.
    for id, name, email in Merchant.objects.order_by("name").values_list("id", "name", "email"):
        words = (
            text.mention_of(name),
            email if email.lower() in typed else None,
            hosts.get(email.lower().partition("@")[2]),
        )
        yield from (Match(Merchant, id, word, id) for word in words if word)


def _names_containing(text: PastedText) -> Iterator[Match]:
    if len(text.bare) >= _SHORTEST_PART_OF_NAME and not text.bare.isdigit():
        merchants = Merchant.objects.filter(name__icontains=text.bare).order_by("name")
        for id in merchants.values_list("id", flat=True)[:MOST]:
            yield Match(Merchant, id, text.bare, id)


def _endpoints_named(text: PastedText) -> Iterator[Match]:
    """Those at a pasted URL or, if none is, those at or below its host."""
    if not text.addresses:
        return
    # The query is hidden from staff, so comparing it would let them confirm a guess at it.
    typed = {address: urls.without_query(address) for address in text.addresses}
    places: dict[str, list[Match]] = {
        place: [] for place in (*typed.values(), *text.addresses.values())
    }
    endpoints = Endpoint.objects.order_by("-created_at").values_list("id", "url", "merchant")
    for id, url, merchant_id in endpoints:
        labels = (pasted_text.host_of(url) or "").split(".")
        domains = (".".join(labels[start:]) for start in range(len(labels)))
        for place in places.keys() & {urls.without_query(url), *domains}:
            places[place].append(Match(Endpoint, id, place, merchant_id))
    for address, host in text.addresses.items():
        for match in places[typed[address]] or places[host]:
            yield Match(Endpoint, match.id, address, match.merchant_id)


def _records(matches: list[Match]) -> dict[type[Model], list[tuple[Model, str]]]:
    kinds: list[QuerySet[Model]] = [
        Event.objects.defer("body").select_related("merchant").prefetch_related("deliveries"),
        RejectedPublish.objects.defer("message", "payload"),
        Delivery.objects.select_related("event", "endpoint__merchant").defer("event__body"),
        Endpoint.objects.select_related("merchant", "state"),
        Merchant.objects.all(),
    ]
    records = {}
    for rows in kinds:
        words: dict[object, str] = {}
        for match in matches:
            if match.model is rows.model and len(words) < MOST:
                words.setdefault(match.id, match.word)
        if found := rows.in_bulk(words):
            records[rows.model] = [(found[id], word) for id, word in words.items() if id in found]
    return records
