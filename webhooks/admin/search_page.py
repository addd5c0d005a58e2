"""The results of the search box."""

from functools import partial
from typing import Any, cast

from django.db.models import Model
from django.http import HttpRequest, QueryDict
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import capfirst

from merchants.models import Merchant
from webhooks.admin import display
from webhooks.contract import urls
from webhooks.models import Delivery, Endpoint, Event, RejectedPublish
from webhooks.support import search, wording

# A longer text would make a URL that a proxy may refuse.
LONGEST_IN_URL = 500
# How many of the words that matched nothing are listed.
MOST_UNMATCHED = 50


def results_url(request: HttpRequest, posted: QueryDict) -> str:
    """The box is posted, so that it can take a whole email. Its results still get a URL."""
    pasted = posted.get("q", "")
    query = {"q": pasted}
    if len(pasted) > LONGEST_IN_URL or wording.masked(pasted) != pasted:
        found = search.find(wording.masked(pasted), partial(_may_see, request))
        words = [*found.matched[: search.MOST], *found.unmatched[: MOST_UNMATCHED + 1]]
        kept = (urls.without_query(word)[:LONGEST_IN_URL] for word in words)
        query = {"q": ", ".join(kept), "excerpt": "1"}
    return f"{reverse('admin:search')}?{urlencode(query)}"


def context(request: HttpRequest) -> dict[str, Any]:
    pasted, excerpt = request.GET.get("q", ""), "excerpt" in request.GET
    found = search.find(pasted, partial(_may_see, request))
    if found.exact and len(found.all) == 1 and not excerpt:
        return {"only": display.url_of(found.all[0])}
    return {
        "title": "Search",
        "pasted": pasted.replace("\0", ""),
        "excerpt": excerpt,
        "found": {
            capfirst(model._meta.verbose_name_plural): [
                (wording.masked(word), *_described(record)) for record, word in rows
            ]
            for model, rows in found.records.items()
        },
        "unmatched": found.unmatched[:MOST_UNMATCHED],
        "more_unmatched": len(found.unmatched) > MOST_UNMATCHED,
        "named_in_vain": found.named_in_vain,
        "most": search.MOST,
    }


def _described(record: Model) -> tuple[object, list[object]]:
    """Whose it is, and the rest of its row."""
    link, moment = display.link, wording.moment
    match record:
        case Event():
            badges = display.delivery_badges(record)
            return link(record.merchant), [link(record), badges, moment(record.accepted_at)]
        case RejectedPublish():
            refused = f"We refused it, so the merchant never got it. {record.reason}"
            cells: list[object] = [link(record), wording.masked(refused), moment(record.created_at)]
            return wording.masked(record.merchant), cells
        case Delivery():
            cells = [link(record), link(record.endpoint), wording.status(record)]
            return link(record.endpoint.merchant), [*cells, moment(record.created_at)]
        case Endpoint():
            return link(record.merchant), [link(record), wording.status(record)]
    return link(record), [record.pk, cast(Merchant, record).email]


def _may_see(request: HttpRequest, model: type[Model]) -> bool:
    return request.user.has_perm(f"{model._meta.app_label}.view_{model._meta.model_name}")
