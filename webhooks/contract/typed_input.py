"""Times, numbers and short texts, as people and programs really send them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from uuid import UUID

from webhooks.contract.refusals import Invalid

MAX_TEXT = 255
# White space, and the two invisible marks that copying from a file or a web page brings along.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b"
_NOT_ONE_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ISO_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)"
    r"(?:[T\s]+(\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:Z|UTC|GMT|([-+ ]\d\d(?::?[0-5]\d)?))?)?"
)


def line(value: object, field: str, limit: int = MAX_TEXT) -> str:
    """One line of text, without the spaces that come along when it is pasted."""
    # Many systems keep their ids as numbers or UUIDs, which have only one spelling as text.
    if not isinstance(value, str | int | UUID) or isinstance(value, bool):
        raise Invalid("must be text.", field)
    text = str(value).strip(_PADDING)
    if len(text) > limit:
        raise Invalid(f"is {len(text):,} characters long; the limit is {limit:,}.", field)
    if found := _NOT_ONE_LINE.search(text):
        raise Invalid(f"must be one line of text, but holds U+{ord(found[0]):04X}.", field)
    return text


def optional_line(value: object, field: str) -> str | None:
    """None for a blank."""
    if value is None:
        return None
    # A short cut for clean text, because publishing calls this six times for each event.
    if type(value) is str and value.isprintable() and len(value) <= MAX_TEXT:
        return value.strip() or None
    return None if is_blank(value) else line(value, field)


def unpadded(text: str) -> str:
    return text.strip(_PADDING)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip(_PADDING))


def between(number: int, field: str, least: int, most: int) -> int:
    if not least <= number <= most:
        raise Invalid(f"must be from {least:,} to {most:,}.", field)
    return number


def version(value: object, field: str) -> int:
    """A payload version, as a number or as text: 2, "2" or "v2"."""
    text = str(value).strip(_PADDING) if isinstance(value, str | int) else ""
    if match := re.fullmatch(r"[vV]?([1-9][0-9]{0,3})", text):
        return int(match[1])
    raise Invalid("must be a version number, from 1 to 9999.", field)


def moment(value: object, field: str, *, end: bool = False) -> datetime:
    """An ISO 8601 date or time, in UTC unless it says otherwise.

    A bare date at the `end` of a range includes that day.
    """
    try:
        time = value if isinstance(value, datetime) else _parse(value, end)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid(
            "must be a date or time such as 2026-04-17 or 2026-04-17T12:34:56Z.", field
        ) from None


def day(value: object, field: str) -> date:
    """An ISO 8601 date. Spreadsheets and databases add midnight to one, which is passed over."""
    with suppress(Invalid):
        time = moment(str(value) if isinstance(value, date) else value, field)
        if time.time() == datetime.min.time():
            return time.date()
    raise Invalid("must be a date such as 2026-04-17, with no time of day.", field)


def _parse(value: object, end: bool) -> datetime:
    match = _ISO_TIME.fullmatch(value.strip(_PADDING).upper()) if isinstance(value, str) else None
    if not match:
        raise ValueError
    ymd, clock, offset = match.groups("")
    # A plus sign that was not escaped in a query string arrives as a space.
    offset = offset.replace(" ", "+")
    time = datetime.fromisoformat(f"{ymd}T{clock or '00:00'}{offset}")
    return time + timedelta(days=1) if end and not clock else time


def uuid(value: object, field: str) -> UUID:
    try:
        return UUID(line(value, field))
    except ValueError:
        raise Invalid("must be a UUID.", field) from None
