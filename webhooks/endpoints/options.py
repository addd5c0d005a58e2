"""Checking the options of an endpoint that can each be judged alone."""

from collections.abc import Callable
from typing import Any

from merchants import audit
from webhooks import formats
from webhooks.catalogue import Catalogue
from webhooks.contract import compatibility, typed_input
from webhooks.contract.refusals import Forbidden, Invalid
from webhooks.endpoints import request_options, tls_1_2
from webhooks.models import Endpoint, Profile
from webhooks.models.endpoint import MAX_DESCRIPTION, MAX_OVERLAP_SECONDS, MAX_RATE_LIMIT


def check(actor: audit.Actor, options: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """Returns the values of the endpoint's fields."""
    rules: dict[str, Callable[[Any], object]] = {
        "url": request_options.checked_url,
        "events": lambda patterns: _patterns(patterns, catalogue),
        "description": lambda text: typed_input.line(text, "description", MAX_DESCRIPTION),
        "rate_limit": lambda rate: typed_input.between(rate, "rate_limit", 1, MAX_RATE_LIMIT),
        "mode": mode,
        "ordered": bool,
        "children": _children,
        "ed25519": bool,
        "tls_1_2_until": lambda day: tls_1_2.checked(actor, day),
        "secret_rotation": lambda s: typed_input.between(
            s, "secret_rotation", 0, MAX_OVERLAP_SECONDS
        ),
    }
    values = {name: rules[name](value) for name, value in options.items() if name != "profile"}
    if "profile" in options:
        values["profile_id"] = _profile(actor, options["profile"])
    return values


def mode(typed: object) -> str:
    if (name := typed_input.line(typed, "mode").lower()) not in Endpoint.Mode.values:
        raise Invalid("must be live or test.", "mode")
    return name


def check_body(endpoint: Endpoint) -> None:
    if endpoint.children and endpoint.profile and endpoint.profile.style.body == "data":
        raise Invalid(
            "sends data alone, which would not tell an endpoint with children whose event it is.",
            "profile",
        )


def _children(wanted: bool) -> bool:
    if wanted:
        formats.require_newest("An endpoint with children", "children")
    return bool(wanted)


def _patterns(patterns: list[str], catalogue: Catalogue) -> list[str]:
    unique = list(dict.fromkeys(typed_input.line(pattern, "events") for pattern in patterns))
    if not unique:
        raise Invalid("is empty. Leave it out, or give ['*'], to get every event.", "events")
    for pattern in unique:
        catalogue.check_pattern(pattern)
    return unique


def _profile(actor: audit.Actor, typed: object) -> str | None:
    """A merchant may leave a profile, once it verifies our own signature, but not join one."""
    if typed_input.is_blank(typed):
        return None
    if actor.kind == audit.Kind.MERCHANT:
        raise Forbidden("can be set only by the platform or by support.", "profile")
    known = list(Profile.objects.values_list("name", flat=True))
    if (name := compatibility.name(typed, "profile")) not in known:
        raise Invalid(f"must be one of {', '.join(known) or 'the profiles'}.", "profile")
    return name
