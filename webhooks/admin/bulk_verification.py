"""The page on which staff verify the suspended endpoints that a list's filters match."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from webhooks.admin import display
from webhooks.admin.actions import actor_of
from webhooks.admin.records import RecordAdmin
from webhooks.contract import typed_input
from webhooks.models import Endpoint
from webhooks.support import jobs, wording

# Django refuses a form of more than 1,000 fields. Beyond this many, staff choose by filtering.
MOST_TO_TICK = 500


def confirm_or_start(
    page: RecordAdmin[Endpoint], request: HttpRequest, wanted: dict[str, Any]
) -> HttpResponse:
    suspended = page.matching(request, wanted).filter(deleted_at=None, suspended_at__isnull=False)
    now = timezone.now()
    if request.method == "POST":
        if "all" in request.POST:
            # Those that have been suspended since the question was asked were not in its count.
            asked_at = typed_input.moment(request.POST.get("counted_at") or now.isoformat(), "")
            chosen = suspended.filter(suspended_at__lte=asked_at)
        else:
            ticked = set(request.POST.getlist("endpoints"))
            ids = [id for id in suspended.values_list("id", flat=True) if str(id) in ticked]
            chosen = suspended.filter(id__in=ids)
        if chosen.exists():
            return redirect(display.url_of(jobs.verify(actor_of(request), chosen)))
    count = suspended.count()
    return page.render(
        request,
        "desk/confirm_verification.html",
        title="Verify suspended endpoints",
        count=count and wording.counted(count, "endpoint"),
        offered=suspended.order_by("merchant", "created_at") if count <= MOST_TO_TICK else [],
        counted_at=now.isoformat(),
        none_ticked=request.method == "POST",
    )
