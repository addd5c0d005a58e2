"""Whether to trace. OpenTelemetry reads the rest of its variables itself."""

from config.settings.environment import each, flag, one_of, read


def _exporters(text: str) -> list[str]:
    names = set(each(one_of("otlp", "console", "none"))(text))
    if "none" in names and len(names) > 1:
        raise ValueError("none cannot be listed with an exporter")
    return sorted(names - {"none"})


_has_address = any(read(f"OTEL_EXPORTER_OTLP{part}_ENDPOINT", str) for part in ("", "_TRACES"))

WEBHOOKS_TRACE_EXPORTERS = (
    []
    if read("OTEL_SDK_DISABLED", flag)
    else read("OTEL_TRACES_EXPORTER", _exporters, "otlp" if _has_address else "none")
)
WEBHOOKS_TRACING = bool(WEBHOOKS_TRACE_EXPORTERS)
if "otlp" in WEBHOOKS_TRACE_EXPORTERS:
    _own = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    read(_own if read(_own, str) else "OTEL_EXPORTER_OTLP_PROTOCOL", one_of("http/protobuf"))
