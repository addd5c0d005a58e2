"""What the cells of one row of the import file say about an endpoint. No refusal quotes a cell."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from django.views.decorators.debug import sensitive_variables

from webhooks.catalogue import Catalogue
from webhooks.contract import (
    compatibility,
    custom_headers,
    event_filters,
    payloads,
    signatures,
    typed_input,
)
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.endpoints import import_logins, options, request_options
from webhooks.endpoints.spreadsheet import Row
from webhooks.models import Endpoint

# How spreadsheets and databases write true and false.
_TRUE = ("true", "t", "yes", "y", "1", "1.0", "on")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "off")
# Words that mean the same under `enabled` as under `disabled`.
_ON = ("enabled", "active")
_OFF = ("disabled", "inactive", "paused", "suspended", "deleted", "archived")

# What exports do to ids and secrets: the columns, the sign of it, and what to tell the operator.
_DAMAGE = (
    (
        ("merchant", "secret"),
        r"\d([.,]\d+)?[Ee]\+\d+",
        "has been rounded as a number. Format the column as text.",
    ),
    (("merchant", "name", "secret"), r'=".*"', "is a formula. Export the value alone."),
    (("secret",), r".*\*{4}.*", "has been masked with asterisks. Export the real one."),
    (("secret",), r"\\x[0-9a-f]+", "is PostgreSQL's spelling of bytes. Export it as text."),
)

# Other systems' columns, each with the values that mean that live payments must not be sent.
_SAYS_DISABLED = {
    r"(is_?)?(active|enabled)": "|".join((*_FALSE, *_OFF)),
    r"(\w+_)?(status|state)": "|".join(_OFF),
    rf"(is_?)?({'|'.join(_OFF)})(_?(at|on))?": rf"(?!({'|'.join(_FALSE)})$).+",
}
_SAYS_TEST = {
    r"(is_?)?live(_?mode)?": "|".join(_FALSE),
    r"(is_?)?(test|sandbox)(_?mode)?": "|".join(_TRUE),
    r"env|environment": "test|sandbox",
}


def check_intact(row: Row) -> None:
    if row.fault:
        raise Invalid(row.fault)
    for columns, sign, reason in _DAMAGE:
        for column in columns:
            if re.fullmatch(sign, row.cells[column]):
                raise Invalid(reason, column)


@sensitive_variables()
def read(row: Row, default_profile: str, catalogue: Catalogue) -> dict[str, Any]:
    """The arguments of `registration.draft`, for the columns that the file has."""
    cells = row.cells
    address, login = url_and_login(row)
    given: dict[str, Any] = {
        "url": address,
        "secret": signatures.check_secret(cells["secret"]),
        "mode": mode(row),
    }
    if "events" in cells:
        given["events"] = _events(row, catalogue)
    if profile := cells.get("profile") or default_profile:
        given["profile"] = compatibility.name(profile, "profile")
    if "enabled" in cells or "disabled" in cells:
        given["enabled"] = _enabled(cells)
    if "headers" in cells:
        given["headers"] = _headers(cells["headers"])
    if last_day := cells.get("tls_1_2_until"):
        given["tls_1_2_until"] = typed_input.day(last_day, "tls_1_2_until")
    if login:
        given["headers"] = import_logins.add_to(given.get("headers", {}), login)
    if given.get("enabled", True):
        _check_ignored(row, _SAYS_DISABLED, "switched off", "enabled or disabled")
    if given["mode"] == Endpoint.Mode.LIVE:
        _check_ignored(row, _SAYS_TEST, "for tests", "mode")
    return given


@sensitive_variables()
def url_and_login(row: Row) -> tuple[str, str | None]:
    """The URL as it will be stored, and the `Authorization` value for a login that was in it."""
    url, login = import_logins.split(row.cells.get("url", ""))
    return request_options.checked_url(url), login


def mode(row: Row) -> str:
    return options.mode(row.cells.get("mode") or Endpoint.Mode.LIVE)


def _events(row: Row, catalogue: Catalogue) -> list[str]:
    if not (cell := row.cells["events"]):
        return [event_filters.EVERYTHING]
    # PostgreSQL writes a list as {a,b}, and JSON as ["a","b"].
    listed = cell[1:-1] if cell[0] + cell[-1] in ("{}", "[]") else cell
    patterns = re.findall(r"""[^\s,;|"']+""", listed)
    if not patterns:
        raise Invalid("is an empty list, which could mean all or none. Write * for all.", "events")
    if not all(map(catalogue.has_match, patterns)):
        raise Invalid("names a type that is not in the catalogue.", "events")
    following = dict(pairwise(row.cells)).get("events", "")
    if catalogue.has_match(row.ignored.get(following, "")):
        raise Invalid("runs on into the next column. Put quotes around the list.", "events")
    return patterns


def _enabled(cells: Mapping[str, str]) -> bool:
    said = set()
    for column, on, off in (("enabled", _TRUE, _FALSE), ("disabled", _FALSE, _TRUE)):
        if word := cells.get(column, "").lower():
            if word not in (*on, *off, *_ON, *_OFF):
                raise Invalid("must be true or false.", column)
            said.add(word in on or word in _ON)
    if len(said) > 1:
        raise Invalid("says the opposite of disabled.", "enabled")
    return False not in said


@sensitive_variables()
def _headers(cell: str) -> dict[str, str]:
    advice = 'must be a JSON object, such as {"X-Team": "payments"}, or lines of Name: value.'
    if cell.startswith("{"):
        try:
            members = payloads.read(cell).value
        except Refusal:
            raise Invalid(advice, "headers") from None
        return custom_headers.check(members)
    pairs = [line.partition(":") for line in cell.splitlines() if line.strip()]
    # In "A: 1; B: 2", nothing tells a second header from the rest of the first one's value.
    if any(not colon or re.search(r"[,;|]\s*[\w-]+:(?!//)", value) for _, colon, value in pairs):
        raise Invalid(advice, "headers")
    headers = {name: value for name, _, value in pairs}
    if len(headers) < len(pairs):
        raise Invalid("has a name twice.", "headers")
    return custom_headers.check(headers)


def _check_ignored(row: Row, signs: Mapping[str, str], meaning: str, instead: str) -> None:
    for column, cell in row.ignored.items():
        for names, values in signs.items():
            named = re.fullmatch(names, re.sub(r"[ -]", "_", column))
            if named and re.fullmatch(values, cell.lower()):
                reason = f"says that it is {meaning}, but is not read. Say that under {instead}."
                raise Invalid(reason, column)
