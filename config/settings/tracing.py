"""Whether to trace. OpenTelemetry reads the rest of its variables itself."""

from config.settings.environment import flag, one_of, read

_exporter = read("OTEL_TRACES_EXPORTER", one_of("otlp", "none"))
_has_address = any(read(f"OTEL_EXPORTER_OTLP{each}_ENDPOINT", str) for each in ("", "_TRACES"))

WEBHOOKS_TRACING = not read("OTEL_SDK_DISABLED", flag) and (
    _exporter == "otlp" or (_has_address and not _exporter)
)
if WEBHOOKS_TRACING:
    _own = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    read(_own if read(_own, str) else "OTEL_EXPORTER_OTLP_PROTOCOL", one_of("http/protobuf"))
