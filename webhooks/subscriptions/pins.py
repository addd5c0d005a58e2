"""Which version of each type an endpoint is on."""

from collections.abc import Mapping

from webhooks.catalogue import Catalogue, CataloguedType
from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.models import Endpoint


def of(endpoint: Endpoint, catalogue: Catalogue | None = None) -> dict[str, int]:
    """Its version of each type that it subscribes to."""
    types = (catalogue or Catalogue.of(endpoint)).matching(endpoint.events)
    return {catalogued.name: version(endpoint, catalogued) for catalogued in types}


def version(endpoint: Endpoint, catalogued: CataloguedType) -> int:
    return catalogued.resolve(endpoint.versions.get(catalogued.name))


def stored(endpoint: Endpoint, catalogued: CataloguedType) -> int:
    """The stored pin, which its filters were written for. After a sunset, `version` differs."""
    pin: int = endpoint.versions.get(catalogued.name, catalogued.first)
    return pin


def updated(
    endpoint: Endpoint, former_events: list[str], chosen: object, catalogue: Catalogue
) -> dict[str, int]:
    """The pins to store after `endpoint.events` is set. Unsubscribing keeps a type's pin."""
    newest = {
        catalogued.name: catalogued.live[-1]
        for catalogued in catalogue.matching(endpoint.events)
        if catalogued.live
    }
    unwritten = {
        catalogued.name: catalogued.first for catalogued in catalogue.matching(former_events)
    }
    return {**newest, **unwritten, **endpoint.versions, **_checked(chosen, catalogue)}


def _checked(chosen: object, catalogue: Catalogue) -> dict[str, int]:
    if not isinstance(chosen, Mapping):
        raise Invalid('must be an object, such as {"payment.captured": 2}.', "versions")
    pins = {}
    for name, typed in chosen.items():
        catalogued = catalogue.type(typed_input.line(name, "versions"), "versions")
        field = f"versions.{catalogued.name}"
        number = catalogued.schema(typed_input.version(typed, field), field).version
        if number not in catalogued.live:
            state = "is still a draft" if number in catalogued.drafts else "is past its sunset"
            live = ", ".join(map(str, catalogued.live))
            raise Invalid(f"Version {number} {state}. Choose from {live}.", field)
        pins[catalogued.name] = number
    return pins
