"""Which version of each type an endpoint is on."""

from collections.abc import Mapping

from webhooks.catalogue import Catalogue, Lineage
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.models import Endpoint


def of(endpoint: Endpoint, catalogue: Catalogue | None = None) -> dict[str, int]:
    """Its version of each type that it subscribes to."""
    lineages = (catalogue or Catalogue()).matching(endpoint.events)
    return {lineage.name: version(endpoint, lineage) for lineage in lineages}


def version(endpoint: Endpoint, lineage: Lineage) -> int:
    return lineage.resolve(endpoint.versions.get(lineage.name))


def stored(endpoint: Endpoint, lineage: Lineage) -> int:
    """The version that its filters were written for. After a sunset it is on another."""
    pin: int = endpoint.versions.get(lineage.name, lineage.first)
    return pin


def updated(
    endpoint: Endpoint, former_events: list[str], chosen: object, catalogue: Catalogue
) -> dict[str, int]:
    """What to store once `endpoint.events` is set. A pin outlasts its subscription."""
    newest = {kind.name: kind.live[-1] for kind in catalogue.matching(endpoint.events) if kind.live}
    unwritten = {kind.name: kind.first for kind in catalogue.matching(former_events)}
    return {**newest, **unwritten, **endpoint.versions, **_checked(chosen, catalogue)}


def _checked(chosen: object, catalogue: Catalogue) -> dict[str, int]:
    if not isinstance(chosen, Mapping):
        raise Invalid('must be an object, such as {"payment.captured": 2}.', "versions")
    pins = {}
    for name, typed in chosen.items():
        lineage = catalogue.lineage(typed_input.line(name, "versions"), "versions")
        field = f"versions.{lineage.name}"
        number = lineage.shape(typed_input.version(typed, field), field).version
        if number not in lineage.live:
            state = "is still a draft" if number in lineage.drafts else "is past its sunset"
            live = ", ".join(map(str, lineage.live))
            raise Invalid(f"version {number} {state}. Choose from {live}.", field)
        pins[lineage.name] = number
    return pins
