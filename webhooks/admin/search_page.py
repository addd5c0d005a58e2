"""The results of the search box."""

import re
from dataclasses import replace
from typing import Any

from django.http import HttpRequest

from webhooks.admin import display
from webhooks.contract.refusals import Refusal
from webhooks.support import pasted_text, search

_PERMISSIONS = {
    "events": "webhooks.view_event",
    "elsewhere": "webhooks.view_event",
    "deliveries": "webhooks.view_delivery",
    "endpoints": "webhooks.view_endpoint",
    "merchants": "merchants.view_merchant",
    "rejected": "webhooks.view_rejectedpublish",
}


def context(request: HttpRequest) -> dict[str, Any]:
    pasted = request.GET.get("q", "")
    page = {"title": "Search", "pasted": pasted[: pasted_text.MAX_LENGTH].replace("\0", "")}
    try:
        everything = search.find(pasted)
    except Refusal as refusal:
        return page | {"refusal": refusal}
    hidden: dict[str, Any] = {
        kind: [] for kind, needed in _PERMISSIONS.items() if not request.user.has_perm(needed)
    }
    found = replace(everything, **hidden)
    no_order = _misses_an_order(pasted, found)
    only = display.url_of(found.all[0]) if len(found.all) == 1 and not no_order else None
    return {**page, "found": found, "only": only, "no_order": no_order, "most": search.MOST}


def _misses_an_order(pasted: str, found: search.Found) -> bool:
    """Only merchants or endpoints match, yet the text has a number that is no part of them."""
    if found.payments or not found.all:
        return False
    names = [f"{each.id} {each.name} {each.email}" for each in found.merchants]
    names += [f"{each.id} {each.id.hex} {each}" for each in found.endpoints]
    words = [word for word in pasted.split() if not (found.endpoints and pasted_text.host(word))]
    numbers = re.findall(r"[0-9]+", " ".join(words))
    return bool(found.elsewhere) or any(number not in " ".join(names) for number in numbers)
