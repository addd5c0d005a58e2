"""Creating merchants and endpoints from another system's export.

It only ever adds. Whatever exists already is left as it is, so a file can be imported again.
"""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from merchants import audit
from merchants.models import AuditEntry, Merchant
from webhooks.catalogue import Catalogue
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict, Invalid, Refusal
from webhooks.contract.signatures import SigningKey
from webhooks.endpoints import registration
from webhooks.endpoints.registration import Draft
from webhooks.endpoints.spreadsheet import Row
from webhooks.keys import signing
from webhooks.models import Endpoint

# A spreadsheet writes a long number like this, and its last digits are lost.
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass
class Plan:
    merchants: list[Merchant] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    unchanged: int = 0
    # Why each bad row was refused, by its line.
    refused: dict[int, str] = field(default_factory=dict)


def plan(actor: audit.Actor, rows: Iterable[Row], profile: str, *, allow_shared: bool) -> Plan:
    """Check every row, and store nothing. `profile` is for the rows that name none."""
    checker, result = _Checker(actor, profile), Plan()
    drafts: dict[int, Draft] = {}
    for row in rows:
        try:
            if draft := checker.check(row):
                drafts[row.line] = draft
            else:
                result.unchanged += 1
        except Refusal as refusal:
            result.refused[row.line] = str(refusal)
    for line, draft in drafts.items():
        if checker.is_shared(draft) and not allow_shared:
            result.refused[line] = (
                "secret: is also another merchant's, so either could forge webhooks to the other. "
                "Pass --allow-shared-secrets to import it anyway."
            )
        else:
            result.drafts.append(draft)
    owners = dict.fromkeys(draft.endpoint.merchant_id for draft in result.drafts)
    result.merchants = [new for id in owners if (new := checker.merchants[id])._state.adding]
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
    """Knows what is stored, and what the rows so far will add."""

    @sensitive_variables()
    def __init__(self, actor: audit.Actor, profile: str) -> None:
        self._actor, self._profile, self._catalogue = actor, profile, Catalogue()
        self.merchants = Merchant.objects.in_bulk()
        self._counts: Counter[str] = Counter()
        # By the id that importing gives, which an endpoint keeps if its URL changes later.
        self._secrets: dict[uuid.UUID, set[str] | None] = {}
        self._holders: dict[bytes, set[str]] = defaultdict(set)
        for endpoint in Endpoint.objects.prefetch_related("secrets"):
            if endpoint.deleted_at:
                self._secrets.setdefault(endpoint.id, None)
            else:
                self._note(endpoint, {key.secret for key in signing.keys_of(endpoint)})

    @sensitive_variables()
    def check(self, row: Row) -> Draft | None:
        """None if the row's endpoint exists already."""
        if row.overlong:
            raise Invalid("It has more cells than the header. Put quotes around a list of events.")
        merchant, draft = self._merchant(row.cells), self._draft(row.cells)
        endpoint = draft.endpoint
        endpoint.merchant_id = merchant.id
        endpoint.id = _id_of(endpoint)
        if endpoint.id in self._secrets:
            if (known := self._secrets[endpoint.id]) is not None and draft.secret not in known:
                reason = "differs from the one that this endpoint has, which was left as it is."
                raise Conflict(reason, "secret")
            return None
        if self._counts[merchant.id] >= registration.MAX_PER_MERCHANT:
            raise Conflict(registration.TOO_MANY)
        self.merchants[merchant.id] = merchant
        self._note(endpoint, {row.cells["secret"]})
        return draft

    def is_shared(self, draft: Draft) -> bool:
        return len(self._holders[_key_of(str(draft.secret))]) > 1

    def _note(self, endpoint: Endpoint, secrets: set[str]) -> None:
        self._counts[endpoint.merchant_id] += 1
        for id in (endpoint.id, _id_of(endpoint)):
            self._secrets[id] = secrets | (self._secrets.get(id) or set())
        for secret in secrets:
            self._holders[_key_of(secret)].add(endpoint.merchant_id)

    def _merchant(self, cells: dict[str, str]) -> Merchant:
        id, name, email = (typed_input.line(cells[n], n) for n in ("merchant", "name", "email"))
        for column in ("merchant", "secret"):
            if _ROUNDED.fullmatch(cells[column]):
                raise Invalid("has been rounded as a number. Format the column as text.", column)
        known = self.merchants.get(id)
        if known and known.deleted_at:
            raise Conflict("has been deleted.", "merchant")
        if known and not known._state.adding and "/" not in id:
            return known
        if known and known._state.adding:
            if name not in ("", known.name) or email.lower() not in ("", known.email.lower()):
                raise Conflict("has another name or email on an earlier line.", "merchant")
            return known
        merchant = Merchant(id=id, name=name, email=email)
        try:
            merchant.clean_fields()
        except ValidationError as error:
            column, [reason, *_] = next(iter(error.message_dict.items()))
            raise Invalid(reason, "merchant" if column == "id" else column) from None
        return merchant

    def _draft(self, cells: dict[str, str]) -> Draft:
        options: dict[str, Any] = {"profile": cells["profile"] or self._profile}
        if events := re.findall(r"[^\s,;|]+", cells["events"]):
            options["events"] = events
        try:
            return registration.draft(
                self._actor,
                "",
                self._catalogue,
                url=cells["url"],
                secret=cells["secret"],
                **options,
            )
        except Invalid as refusal:
            # This one would quote the cell, and in a muddled row that could be the secret.
            if refusal.field == "events":
                raise Invalid("names a type that is not in the catalogue.", "events") from None
            raise


def _id_of(endpoint: Endpoint) -> uuid.UUID:
    digest = uuid.uuid5(uuid.NAMESPACE_URL, f"{endpoint.url} {endpoint.merchant_id}")
    return uuid.UUID(bytes=digest.bytes, version=4)


def _key_of(secret: str) -> bytes:
    """Two spellings of one Standard Webhooks key are as good as one secret."""
    return SigningKey("", secret).decoded
