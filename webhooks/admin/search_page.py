"""The results of the search box."""

import re
from dataclasses import fields
from typing import Any

from django.http import HttpRequest

from webhooks.admin import display
from webhooks.contract.refusals import Refusal
from webhooks.support import search

_PERMISSIONS = {
    "events": "webhooks.view_event",
    "deliveries": "webhooks.view_delivery",
    "endpoints": "webhooks.view_endpoint",
    "merchants": "merchants.view_merchant",
    "rejected": "webhooks.view_rejectedpublish",
}


def context(request: HttpRequest) -> dict[str, Any]:
    pasted = request.GET.get("q", "")
    page = {"title": "Search", "pasted": pasted[: search.MAX_LENGTH].replace("\0", "")}
    try:
        everything = search.find(pasted)
    except Refusal as refusal:
        return page | {"refusal": refusal}
    found = search.Found(
        *(
            getattr(everything, kind.name) if request.user.has_perm(_PERMISSIONS[kind.name]) else []
            for kind in fields(everything)
        )
    )
    no_order = _misses_an_order(pasted, found)
    only = display.url_of(found.all[0]) if len(found.all) == 1 and not no_order else None
    return {**page, "found": found, "only": only, "no_order": no_order, "most": search.MOST}


def _misses_an_order(pasted: str, found: search.Found) -> bool:
    """Only merchants match, yet the text has a number that is no part of their names."""
    if not found.merchants or len(found.merchants) < len(found.all):
        return False
    names = " ".join(f"{each.id} {each.name} {each.email}" for each in found.merchants)
    return any(number not in names for number in re.findall(r"[0-9]+", pasted))
