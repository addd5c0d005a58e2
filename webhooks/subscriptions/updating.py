"""Keeping an endpoint's types, versions and filters consistent as any of them changes."""

from typing import Any

from merchants import audit
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Invalid
from webhooks.models import Endpoint
from webhooks.subscriptions import content_filters, pins


def take(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that can be judged only beside the endpoint's others."""
    return {name: options.pop(name) for name in ("versions", "filters") if name in options}


def apply(
    endpoint: Endpoint, former_events: list[str], chosen: dict[str, Any], catalogue: Catalogue
) -> dict[str, Any]:
    """Set its pins and filters, after its `events`. Returns what changed, for the audit log."""
    if not chosen and endpoint.events == former_events:
        return {}
    kept = [
        catalogued
        for catalogued in catalogue.matching(former_events)
        if endpoint.wants(catalogued.name)
    ]
    before = [(catalogued, pins.stored(endpoint, catalogued)) for catalogued in kept]
    versions = pins.updated(endpoint, former_events, chosen.get("versions", {}), catalogue)
    if "filters" in chosen:
        # They are written for the versions that it is on now, which ends any hold after a sunset.
        for catalogued in catalogue.matching(endpoint.events):
            versions[catalogued.name] = catalogued.resolve(versions.get(catalogued.name))
        changed = audit.assign(endpoint, {"versions": versions})
        given = [] if chosen["filters"] is None else chosen["filters"]
        filters = content_filters.check(given, endpoint, catalogue)
        return changed | audit.assign(endpoint, {"filters": filters})
    changed = audit.assign(endpoint, {"versions": versions})
    for catalogued, old in before:
        new = pins.stored(endpoint, catalogued)
        for predicate in content_filters.unfit(content_filters.of(endpoint), catalogued, old, new):
            raise Invalid(
                f"“{predicate}” does not fit {catalogued.name} v{new}. "
                "Change the filters together with the versions.",
                "filters",
            )
    return changed
