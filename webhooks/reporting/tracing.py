"""OpenTelemetry spans: one for each event that is accepted, and beneath it one for each attempt.

An attempt can come a day later, in another process, so the event stores its span's `traceparent`.
Spans hold ids, a host name and a status. They never hold a payload, an error's text or any more of
a URL, since each of those can hold a secret.

The library costs each process memory, so this module is imported only when tracing is on.
"""

import os
from collections.abc import Mapping
from datetime import datetime
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Attributes = Mapping[str, str | int | bool]


def check_variables() -> None:
    """The library reads its variables at the first span, where a bad one would fail a publish."""
    try:
        _provider().shutdown()
    except ValueError as error:
        raise ImproperlyConfigured(f"An OTEL_ variable is not valid: {error}") from None


def publish(parent: str | None, started_at: datetime, attributes: Attributes) -> str:
    """Start a span that ends at the commit, and return its `traceparent`.

    With no `parent` it joins the calling thread's trace, if that has one.
    """
    span = _tracer(os.getpid()).start_span(
        "publish",
        _context(parent),
        trace.SpanKind.PRODUCER,
        attributes,
        start_time=_nanoseconds(started_at),
    )
    transaction.on_commit(span.end)
    ids = span.get_span_context()
    return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"


def attempt(
    parent: str | None, times: tuple[datetime, datetime], attributes: Attributes, *, failed: bool
) -> None:
    start, end = map(_nanoseconds, times)
    span = _tracer(os.getpid()).start_span(
        "POST", _context(parent), trace.SpanKind.CLIENT, attributes, start_time=start
    )
    if failed:
        span.set_status(trace.StatusCode.ERROR)
    span.end(end)


def _context(traceparent: str | None) -> Context | None:
    return (
        TraceContextTextMapPropagator().extract({"traceparent": traceparent})
        if traceparent
        else None
    )


def _nanoseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6) * 1000


@cache
def _tracer(process_id: int) -> trace.Tracer:
    """One for each process, since the thread that exports does not survive a fork."""
    return _provider().get_tracer("payment-webhooks")


def _provider() -> TracerProvider:
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "payment-webhooks"}))
    provider = TracerProvider(resource=resource)
    for name in settings.WEBHOOKS_TRACE_EXPORTERS:
        provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
    return provider


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        # One line for each span, like the log that it is often collected with.
        return ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
    return OTLPSpanExporter()
