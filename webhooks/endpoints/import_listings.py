"""The endpoints that an import file lists, each gathered from one or more of its rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.views.decorators.debug import sensitive_variables

from merchants.models import PLATFORM, Merchant
from webhooks.catalogue import Catalogue
from webhooks.contract import event_filters, typed_input
from webhooks.contract.refusals import Conflict, Invalid, Refusal
from webhooks.endpoints import import_cells
from webhooks.endpoints.spreadsheet import Row


class Place(NamedTuple):
    """What tells one endpoint from another, in the file and in the database."""

    merchant_id: str
    url: str
    mode: str


@dataclass
class Listing:
    # The rows that were read without fault.
    rows: list[Row] = field(default_factory=list)
    # The arguments of `registration.draft`, with the events of all those rows.
    given: dict[str, Any] = field(default_factory=dict, repr=False)
    # The line of a row of this endpoint that was refused, if one was.
    bad_line: int | None = None

    @property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def add(self, row: Row, given: dict[str, Any]) -> None:
        if self.rows:
            self._merge(given)
        else:
            self.given = given
        self.rows.append(row)

    def _merge(self, given: dict[str, Any]) -> None:
        for name in ("secret", "enabled", "headers", "profile", "tls_1_2_until"):
            if given.get(name) != self.given.get(name):
                raise Conflict(f"differs from line {self.rows[0].line}, which has this URL.", name)
        if "events" in self.given or "events" in given:
            every = [event_filters.EVERYTHING]
            both = [*self.given.get("events", every), *given.get("events", every)]
            self.given["events"] = every if event_filters.EVERYTHING in both else both


class Listings:
    """Takes the file's rows one at a time. `profile` is for those that name none."""

    def __init__(self, profile: str, catalogue: Catalogue) -> None:
        self._profile, self._catalogue = profile, catalogue
        self.by_place: dict[Place, Listing] = {}
        # The stored merchants, and the unsaved ones that the rows so far have named.
        self.merchants = Merchant.objects.in_bulk()
        # Why each bad row was refused, by its line.
        self.refused: dict[int, str] = {}
        # The lines that give a stored merchant another name or email, which is not taken.
        self.renaming: list[int] = []

    @sensitive_variables()
    def add(self, row: Row) -> None:
        listing = self._listing_of(row)
        try:
            import_cells.check_intact(row)
            self._take_merchant(row)
            listing.add(row, import_cells.read(row, self._profile, self._catalogue))
        except Refusal as refusal:
            self.refused[row.line] = str(refusal)
            # A row with a secret of its own is another endpoint, and takes nothing from this one.
            if not (isinstance(refusal, Conflict) and refusal.field == "secret"):
                listing.bad_line = row.line

    def _listing_of(self, row: Row) -> Listing:
        """A row with a bad URL or mode gets a listing of its own, and will be refused."""
        try:
            url, _ = import_cells.url_and_login(row)
            place = Place(row.cells["merchant"], url, import_cells.mode(row))
        except Refusal:
            return Listing()
        return self.by_place.setdefault(place, Listing())

    def _take_merchant(self, row: Row) -> None:
        id, name, email = (typed_input.line(row.cells[n], n) for n in ("merchant", "name", "email"))
        known = self.merchants.get(id)
        # The platform's own account is stored too. Checking its id as a new one refuses it.
        if known is None or id == PLATFORM:
            self.merchants[id] = _new_merchant(id, name, email)
        elif known.deleted_at:
            raise Conflict("has been deleted.", "merchant")
        elif name not in ("", known.name) or email.lower() not in ("", known.email.lower()):
            if known._state.adding:
                raise Conflict("has another name or email on an earlier line.", "merchant")
            self.renaming.append(row.line)


def _new_merchant(id: str, name: str, email: str) -> Merchant:
    merchant = Merchant(id=id, name=name, email=email)
    try:
        merchant.clean_fields()
    except ValidationError as error:
        column, [reason, *_] = next(iter(error.message_dict.items()))
        raise Invalid(reason, "merchant" if column == "id" else column) from None
    return merchant
