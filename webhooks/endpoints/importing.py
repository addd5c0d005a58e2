"""Creating merchants and endpoints from another system's export.

It only ever adds. Whatever exists already is left as it is, so a file can be imported again.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.utils.crypto import salted_hmac
from django.views.decorators.debug import sensitive_variables

from merchants import audit
from merchants.models import AuditEntry, Merchant
from merchants.models.merchant import MAX_ENDPOINT_LIMIT
from webhooks.catalogue import Catalogue
from webhooks.contract import event_filters
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.contract.signatures import SigningKey
from webhooks.endpoints import registration
from webhooks.endpoints.import_listings import Listing, Listings, Place
from webhooks.endpoints.registration import Draft
from webhooks.endpoints.spreadsheet import Row
from webhooks.keys import credentials, signing
from webhooks.models import Endpoint

_SHARED = (
    "secret: is also another merchant's, so either could forge webhooks to the other. "
    "Pass --allow-shared-secrets to import it anyway."
)
_RENAMING = "The merchant exists, and keeps its own name and email."


@dataclass
class Entry:
    """An endpoint of the file that has no fault."""

    lines: list[int]
    endpoint: Endpoint
    # None if it exists already.
    draft: Draft | None = None


@dataclass
class Plan:
    # The merchants that the file names and the database lacks, by their ids.
    unsaved_merchants: dict[str, Merchant]
    # Why each bad row was refused, by its line.
    refused: dict[int, str]
    # What else is worth saying of a line.
    remarks: dict[int, str]
    entries: list[Entry] = field(default_factory=list)

    @property
    def drafts(self) -> list[Draft]:
        return [entry.draft for entry in self.entries if entry.draft]

    @property
    def merchants(self) -> list[Merchant]:
        """Those that are to be created."""
        owners = dict.fromkeys(draft.endpoint.merchant_id for draft in self.drafts)
        return [self.unsaved_merchants[id] for id in owners if id in self.unsaved_merchants]

    @property
    def unchanged(self) -> int:
        return sum(entry.draft is None for entry in self.entries)

    @property
    def merged(self) -> int:
        """How many rows only added event types to the endpoint of an earlier row."""
        return sum(len(entry.lines) - 1 for entry in self.entries if entry.draft)

    def refuse(self, lines: list[int], reason: str) -> None:
        self.refused |= dict.fromkeys(lines, reason)


def plan(actor: audit.Actor, rows: Iterable[Row], profile: str, *, allow_shared: bool) -> Plan:
    """Check every row, and store nothing. `profile` is for the rows that name none."""
    catalogue = Catalogue()
    listings = Listings(profile, catalogue)
    for row in rows:
        listings.add(row)
    checker = _Checker(actor, catalogue, listings.by_place)
    unsaved = {id: each for id, each in listings.merchants.items() if each._state.adding}
    result = Plan(unsaved, listings.refused, dict.fromkeys(listings.renaming, _RENAMING))
    entries = []
    for place, listing in listings.by_place.items():
        try:
            entries += [checker.check(place, listing)] if listing.rows else []
        except Refusal as refusal:
            result.refuse(listing.lines, str(refusal))
    for entry in entries:
        merchant = listings.merchants[entry.endpoint.merchant_id]
        # With only some of its endpoints, a merchant would seem to have moved and yet lose events.
        if entry.draft and (count := checker.counts[merchant.id]) > merchant.endpoint_limit:
            result.refuse(entry.lines, _past_the_limit(merchant, count))
        elif entry.draft and checker.is_shared(entry.draft) and not allow_shared:
            result.refuse(entry.lines, _SHARED)
        else:
            result.entries.append(entry)
    return result


@transaction.atomic
def apply(actor: audit.Actor, plan: Plan) -> None:
    Merchant.objects.bulk_create(plan.merchants, 500)
    entries = [
        audit.entry(actor, "merchant.created", new.id, new.id, name=new.name, email=new.email)
        for new in plan.merchants
    ]
    AuditEntry.objects.bulk_create(entries, 500)
    registration.save_all(actor, plan.drafts)


class _Checker:
    """Knows what is stored, and what the endpoints so far will add."""

    @sensitive_variables()
    def __init__(self, actor: audit.Actor, catalogue: Catalogue, listed: Collection[Place]) -> None:
        self._actor, self._catalogue, self._listed = actor, catalogue, listed
        # How many endpoints each merchant would have.
        self.counts: Counter[str] = Counter()
        self._holders: dict[bytes, set[str]] = defaultdict(set)
        self._deleted: dict[uuid.UUID, Endpoint] = {}
        # Each endpoint and its secrets, both by its own id and by the id that importing it would
        # give today. So it is found whether it was registered by hand or has changed its URL since.
        self._stored: dict[uuid.UUID, list[tuple[Endpoint, set[str]]]] = defaultdict(list)
        for endpoint in Endpoint.objects.prefetch_related("secrets"):
            if endpoint.deleted_at or endpoint.copied:
                self._deleted[endpoint.id] = endpoint
                continue
            secrets = {key.secret for key in signing.keys_of(endpoint)}
            self._note(endpoint.merchant_id, secrets)
            place = Place(endpoint.merchant_id, endpoint.url, endpoint.mode)
            for id in {endpoint.id, _id_of(place)}:
                self._stored[id].append((endpoint, secrets))

    @sensitive_variables()
    def check(self, place: Place, listing: Listing) -> Entry:
        if listing.bad_line:
            # Once the endpoint exists, the mended row could no longer add its event types.
            raise Conflict(f"It waits for line {listing.bad_line}, which is the same endpoint.")
        draft = registration.draft(self._actor, place.merchant_id, self._catalogue, **listing.given)
        draft.endpoint.id = _id_of(place)
        if stored := self._find(place, listing):
            return Entry(listing.lines, stored)
        self._note(place.merchant_id, {listing.given["secret"]})
        return Entry(listing.lines, draft.endpoint, draft)

    def is_shared(self, draft: Draft) -> bool:
        return any(len(self._holders[key]) > 1 for key in _keys_of(str(draft.secret)))

    def _note(self, merchant_id: str, secrets: set[str]) -> None:
        self.counts[merchant_id] += 1
        for secret in secrets:
            for key in _keys_of(secret):
                self._holders[key].add(merchant_id)

    @sensitive_variables()
    def _find(self, place: Place, listing: Listing) -> Endpoint | None:
        """Raises `Conflict` if it exists, but not as the file has it."""
        here = self._imported_at(place)
        deleted = [self._deleted[id] for id in _ids_of(place) if id in self._deleted]
        if deleted and not here:
            return deleted[0]
        # An endpoint at this URL in the other mode is the same one, unless the file lists both.
        others = (place._replace(mode=mode) for mode in Endpoint.Mode.values)
        unlisted = [other for other in others if other not in self._listed]
        nearby = here or [each for other in unlisted for each in self._imported_at(other)]
        matching = [endpoint for endpoint, secrets in nearby if listing.given["secret"] in secrets]
        if not matching:
            if here:
                reason = "differs from the one that this endpoint has, which was left as it is."
                raise Conflict(reason, "secret")
            return None
        compared = {each: [*self._differences(each, listing)] for each in matching}
        closest = min(matching, key=lambda each: len(compared[each]))
        if differences := compared[closest]:
            raise Conflict(f"It exists, and was left as it is, although {'; '.join(differences)}.")
        return closest

    def _imported_at(self, place: Place) -> list[tuple[Endpoint, set[str]]]:
        return [each for id in _ids_of(place) for each in self._stored[id]]

    @sensitive_variables()
    def _differences(self, endpoint: Endpoint, listing: Listing) -> Iterator[str]:
        given = listing.given
        if "events" in given:
            stored, listed = endpoint.events, given["events"]
            if lacking := _not_covered(listed, stored):
                yield f"it lacks the file's events {lacking}"
            if further := _not_covered(stored, listed):
                yield f"it also has the events {further}"
        if given.get("enabled", endpoint.enabled) != endpoint.enabled:
            yield f"it is {'enabled' if endpoint.enabled else 'disabled'} here"
        if given["mode"] != endpoint.mode:
            yield f"its mode is {endpoint.mode}"
        if given.get("profile", endpoint.profile_id) != endpoint.profile_id:
            yield f"its profile is {endpoint.profile_id or 'none'}"
        last_day = endpoint.tls_1_2_allowed_until
        if given.get("tls_1_2_until", last_day) != last_day:
            yield f"it is on TLS 1.2 until {last_day}" if last_day else "it is not on TLS 1.2"
        if "headers" in given and given["headers"] != credentials.headers_of(endpoint):
            yield "it has other headers"


def _past_the_limit(merchant: Merchant, count: int) -> str:
    if count > MAX_ENDPOINT_LIMIT:
        advice = f"No limit can be above {MAX_ENDPOINT_LIMIT}, so remove some."
    elif merchant._state.adding:
        advice = f"Create it first, with an endpoint_limit of {count} or more."
    else:
        advice = f"Raise its endpoint_limit to {count} or more."
    return (
        f"Its merchant would have {count} endpoints, past its limit of {merchant.endpoint_limit}, "
        f"so none of its rows is imported. {advice}"
    )


def _not_covered(patterns: list[str], by: list[str]) -> str:
    return ", ".join(
        each for each in dict.fromkeys(patterns) if not event_filters.matches(by, each)
    )


def _id_of(place: Place) -> uuid.UUID:
    """The same on every run. Changing it would import again each endpoint that has since moved.

    A query is a secret, and someone with a dump could check guesses at it against a plain hash.
    """
    if "?" not in place.url:
        return _hash_of(place)
    keyed = salted_hmac("imported endpoints", place.url, algorithm="sha256").hexdigest()
    return _hash_of(place._replace(url=keyed))


def _ids_of(place: Place) -> list[uuid.UUID]:
    """Format 2 gave every endpoint the plain hash."""
    return [_id_of(place), _hash_of(place)] if "?" in place.url else [_id_of(place)]


def _hash_of(place: Place) -> uuid.UUID:
    suffix = "" if place.mode == Endpoint.Mode.LIVE else f"\t{place.mode}"
    digest = uuid.uuid5(uuid.NAMESPACE_URL, f"{place.url} {place.merchant_id}{suffix}")
    return uuid.UUID(bytes=digest.bytes, version=4)


def _keys_of(secret: str) -> set[bytes]:
    """The keys of both our signatures. Two secrets that have one in common are as good as one."""
    return {secret.encode(), SigningKey("", secret).decoded}
