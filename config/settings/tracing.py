"""Whether to trace. OpenTelemetry reads the rest of its variables itself."""

from collections.abc import Callable

from config.settings.environment import flag, read


def _one_of(*allowed: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in ("", *allowed):
            raise ValueError(f"it must be {' or '.join(allowed)}")
        return text.lower()

    return parse


_exporter = read("OTEL_TRACES_EXPORTER", _one_of("otlp", "none"))
_has_address = any(read(f"OTEL_EXPORTER_OTLP{each}_ENDPOINT", str) for each in ("", "_TRACES"))

WEBHOOKS_TRACING = not read("OTEL_SDK_DISABLED", flag) and (
    _exporter == "otlp" or (_has_address and not _exporter)
)
if WEBHOOKS_TRACING:
    _own = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    read(_own if read(_own, str) else "OTEL_EXPORTER_OTLP_PROTOCOL", _one_of("http/protobuf"))
