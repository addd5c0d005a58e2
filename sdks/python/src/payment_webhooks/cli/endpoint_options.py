"""The options that `endpoints add` and `endpoints update` share."""

import re
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar, cast

import click

from payment_webhooks.cli import inputs
from payment_webhooks.client import _json, types

Command = TypeVar("Command", bound=Callable[..., None])

_SYMBOLS = {"==": "eq", "!=": "ne", ">=": "gte", "<=": "lte", "=": "eq", ">": "gt", "<": "lt"}
# As in metadata["shop.channel"]. Spaces and operators inside the quotes belong to the key.
_QUOTED_KEY = r"""\[\s*(?:"(?:[^"\\]|\\.)*"|'[^']*')\s*\]"""
_PREDICATE = re.compile(
    rf"(?:(?P<type>[\w.*-]+):\s*)?(?P<field>(?>{_QUOTED_KEY}|[^\s=!<>])+)\s*"
    r"(?P<op>[=!<>]=|[=<>]|(?<=\s)(?:not[ _]in|in|eq|ne|gte?|lte?|present|absent)\b)"
    r"\s*(?P<value>.*)",
    re.IGNORECASE,
)
_CLEARABLE = {
    "filters": "filters",
    "headers": "headers",
    "client-cert": "client_certificate",
    "trusted-root": "trusted_root",
    "oauth": "oauth",
    "profile": "profile",
    "tls-1-2-until": "tls_1_2_until",
}


def predicate(text: str) -> types.Predicate:
    found = _PREDICATE.fullmatch(text.strip())
    if not found:
        raise ValueError(
            "must be like 'amount >= 1000', 'currency in EUR,USD' or 'order_id present'."
        )
    op = _SYMBOLS.get(found["op"]) or found["op"].lower().replace(" ", "_")
    made: dict[str, Any] = {"field": found["field"], "op": op}
    if found["type"]:
        made["type"] = found["type"]
    if op in ("in", "not_in"):
        items = re.findall(r'\s*"(?:[^"\\]|\\.)*"|[^,]+', found["value"].strip("[]()"))
        made["value"] = [_value(one) for one in items if one.strip()]
    elif found["value"]:
        made["value"] = _value(found["value"])
    return cast("types.Predicate", made)


def words(made: types.Predicate) -> str:
    """As `--filter` takes it."""
    op = {name: symbol for symbol, name in _SYMBOLS.items()}.get(made["op"], made["op"])
    scope = f"{made['type']}: " if "type" in made else ""
    value = _spelt(made["value"]) if "value" in made else ""
    return f"{scope}{made['field']} {op} {value}".strip()


def _spelt(value: object) -> str:
    """A number gets no exponent, since `_value` would take that for an id."""
    if isinstance(value, list):
        return f"[{','.join(map(_spelt, value))}]"
    return f"{Decimal(str(value)):f}" if isinstance(value, float | Decimal) else _json.dumps(value)


def _value(text: str) -> object:
    try:
        value = _json.loads(text.strip())
    except ValueError:
        return text.strip().strip("'")
    # An id such as 12e34 must not be respelt. The service compares text that holds a number as one.
    return value if isinstance(value, str | int) else text.strip()


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ValueError("must be like 'X-Team: payments'.")
    return name.strip(), value.strip()


def _pem(path: str) -> str:
    try:
        with click.open_file(path, encoding="utf-8-sig") as file:
            return str(file.read())
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} must be in PEM, which is text.") from None


def secret(text: str) -> str:
    """With "-" it is read from standard input, which keeps it out of the shell's history."""
    if text != "-":
        return text
    if sys.stdin.isatty():
        return str(click.prompt("Secret", hide_input=True, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise ValueError("is to be read from standard input, which has no line for it.")
    return line


filter_option = click.option(
    "--filter",
    "filters",
    type=predicate,
    multiple=True,
    metavar="TEST",
    help="Such as 'amount >= 1000' or 'currency in EUR,USD'. Repeat it; all must hold.",
)
clear_option = click.option(
    "--clear", type=click.Choice(list(_CLEARABLE)), multiple=True, help="Remove this setting."
)


def settings(command: Command) -> Command:
    options = [
        click.option("-e", "--events", multiple=True, metavar="TYPES", help="Such as payment.*"),
        click.option("--description"),
        filter_option,
        inputs.versions_option,
        click.option("--rate-limit", type=int, help="The most requests in a second."),
        click.option(
            "--secret-rotation", type=inputs.seconds, metavar="SPAN", help="The default overlap."
        ),
        click.option(
            "--header",
            "headers",
            type=_header,
            multiple=True,
            metavar="'NAME: VALUE'",
            help="One to add to each request.",
        ),
        click.option("--client-cert", type=_pem, metavar="FILE", help="For mTLS, in PEM."),
        click.option("--client-key", type=_pem, metavar="FILE", help="Its private key."),
        click.option("--trusted-root", type=_pem, metavar="FILE", help="A private root, in PEM."),
        click.option("--jwt/--no-jwt", default=None, help="Send a signed JWT as well."),
        click.option("--content-type", help="application/json or application/cloudevents+json"),
        click.option("--ordered/--no-ordered", default=None, help="Keep each payment's order."),
        click.option("--ed25519/--no-ed25519", default=None, help="Sign with a key pair as well."),
        click.option("--enabled/--disabled", default=None, help="Disabled, it is sent nothing."),
        click.option("--oauth-token-url", metavar="URL", help="Get an OAuth2 token here."),
        click.option("--oauth-client-id", metavar="ID"),
        click.option(
            "--oauth-client-secret", type=secret, metavar="SECRET", help="- reads standard input."
        ),
        click.option("--oauth-scope"),
        click.option("--oauth-audience"),
        click.option("--oauth-resource", metavar="URI"),
        click.option("--oauth-credentials-in", type=click.Choice(["header", "body"])),
        click.option("--profile", metavar="NAME", help="A compatibility profile. Platform only."),
        click.option(
            "--tls-1-2-until", metavar="DATE", help="Its last day on TLS 1.2. Platform only."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def fields(typed: dict[str, Any]) -> Any:
    """The API's fields, for the options that were given."""
    given = {name: value for name, value in typed.items() if value not in (None, ())}
    for name, convert in (("events", inputs.listed), ("headers", dict), ("versions", dict)):
        if name in given:
            given[name] = cast("Any", convert)(given[name])
    pair = given.pop("client_cert", None), given.pop("client_key", None)
    if pair.count(None) == 1:
        raise click.UsageError("--client-cert and --client-key go together.")
    if pair[0] is not None:
        given["client_certificate"] = {"certificate": pair[0], "private_key": pair[1]}
    if of_oauth := [name for name in given if name.startswith("oauth_")]:
        given["oauth"] = {name.removeprefix("oauth_"): given.pop(name) for name in of_oauth}
    # An option that is both cleared and given is replaced, as it would be anyway.
    return {_CLEARABLE[name]: None for name in given.pop("clear", ())} | given
