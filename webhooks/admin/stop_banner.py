"""The stops in force, as every page shows them."""

from typing import Any

from django.http import HttpRequest

from webhooks.admin import display
from webhooks.deliveries import stops
from webhooks.models import Stop

# Any further stops are behind a link, so that the page itself stays in sight.
SHOWN = 3


def context(request: HttpRequest) -> dict[str, Any]:
    """That of `desk/stop_banner.html`."""
    if not request.user.is_staff or not request.user.has_perm("webhooks.view_stop"):
        return {}
    in_force = list(Stop.objects.in_force().order_by("created_at"))
    return {
        "stops": stops.waiting(in_force[:SHOWN]).items(),
        "further_stops": len(in_force[SHOWN:]),
        "stops_url": display.list_url(Stop, in_force="yes"),
    }
