"""An attempt as a span. Import it only when tracing is on."""

from urllib.parse import urlsplit
from uuid import UUID

from webhooks.contract.outcomes import Outcome
from webhooks.dispatch.flight import Flight
from webhooks.reporting import tracing
from webhooks.transport.exchange import Exchange


def add(flight: Flight, exchange: Exchange, status: str | None) -> None:
    delivery = flight.delivery
    failed = exchange.outcome is not Outcome.DELIVERED
    attributes: dict[str, str | int | None] = {
        "http.request.method": "POST",
        "http.request.resend_count": delivery.attempt_count,
        "http.response.status_code": exchange.status_code,
        "server.address": urlsplit(exchange.url).hostname,
        "error.type": exchange.outcome.value if failed else None,
        "webhooks.event.id": delivery.event_id,
        "webhooks.endpoint.id": str(UUID(flight.row.endpoint_id)),
        "webhooks.delivery.id": str(UUID(delivery.id)),
        "webhooks.delivery.status": status,
    }
    known = {name: value for name, value in attributes.items() if value is not None}
    times = exchange.started_at, exchange.finished_at
    tracing.attempt(delivery.traceparent, times, known, failed=failed)
