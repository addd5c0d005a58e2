"""What commands print. Results go to standard output, and advice to standard error."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

import click

from payment_webhooks.client import _json, types

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+Z")
_COLOURS = {
    **dict.fromkeys(["ACTIVE", "DELIVERED", "PASS"], "green"),
    **dict.fromkeys(["DISABLED", "PAUSED", "HELD", "WARN"], "yellow"),
    **dict.fromkeys(["SUSPENDED_UNHEALTHY", "DEAD", "FAIL"], "red"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    UNAVAILABLE = 4


class Stop(click.ClickException):
    def __init__(self, message: str, status: Exit) -> None:
        super().__init__(plain(message))
        self.exit_code = status  # type: ignore[misc]


def exit_unless(ok: bool) -> None:
    if not ok:
        raise click.exceptions.Exit(Exit.FAILED)


def plain(text: str) -> str:
    """Other people's text, made unable to move the cursor or forge a line."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str = "") -> None:
    click.echo(plain(text))


def note(text: str = "") -> None:
    click.echo(plain(text), err=True)


def paragraph(text: str, indent: str = "  ") -> None:
    click.echo(click.wrap_text(plain(text), 100, indent, indent))


def show_json(value: object, indent: str = "  ") -> None:
    for line in _json.dumps(value, indent).split("\n"):
        say(line)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def cell(value: object) -> str:
    match value:
        case None | "" | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(cell, value))
        case dict():
            return " ".join(f"{plain(name)}={cell(one)}" for name, one in value.items()) or "-"
    time = _TIME.fullmatch(str(value))
    return f"{time[1]}Z" if time else plain(str(value))


def table(rows: Sequence[Mapping[str, Any]], **columns: str) -> None:
    """`columns` maps each field to its heading."""
    cells = [[cell(row[field]) for field in columns] for row in rows]
    _align([[heading.upper() for heading in columns.values()], *cells])


def facts(record: Mapping[str, Any], *leave_out: str) -> None:
    _align([[name, cell(value)] for name, value in record.items() if name not in leave_out])


def attempt(made: types.Attempt) -> None:
    answer = made["status_code"] or made["outcome"]
    took = f"{made['duration_ms']} ms{'  (probe)' if made['probe'] else ''}"
    say(f"{cell(made['started_at'])}  POST {made['url']}  {answer}  {took}")
    if made["error"]:
        paragraph(made["error"])
        excerpt(made["response_excerpt"])


def excerpt(body: str) -> None:
    if text := " ".join(body.split()):
        say(f"  It said: {text[:200]}{'...' * (len(text) > 200)}")


def _align(rows: Iterable[list[str]]) -> None:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (
            (click.style(text, _COLOURS[text]) if text in _COLOURS else text)
            + " " * (width - len(text))
            for text, width in zip(row, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())
