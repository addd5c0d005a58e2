"""The health of the service or of one endpoint, as the charts of a template's context."""

from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from webhooks.health import failure_rule
from webhooks.models import Delivery, Endpoint
from webhooks.reporting import charts, statistics, trends
from webhooks.support import explanations, wording

Status = Delivery.Status
# Where a bar leads, given the filters that choose its rows.
Link = Callable[..., str]


def chosen(request: HttpRequest, spans: dict[str, trends.Span]) -> trends.Span:
    return spans.get(request.GET.get("span", ""), spans["hour"])


def attempts(
    trend: trends.Trend, delivered: int, failures: Counter[str], failures_url: Link
) -> dict[str, Any]:
    series = [
        charts.Series("Delivered", "good", trend.delivered),
        charts.Series("Failed attempts", "bad", trend.failed),
    ]
    kinds = [
        charts.Bar(explanations.of_outcome(kind), count, "bad", url=failures_url(outcome=kind))
        for kind, count in failures.most_common()
    ]
    total = delivered + failures.total()
    return {
        "delivered": delivered,
        "failed": failures.total(),
        "success_rate": wording.percentage(delivered / total if total else None),
        "attempts_chart": charts.columns("Deliveries and failures", trend.times, series),
        "failures_chart": charts.ranking(kinds, "No attempt failed in this period."),
    }


def of_endpoint(endpoint: Endpoint, span: trends.Span, backlog_url: Link) -> dict[str, Any]:
    trend = trends.of_endpoint(endpoint, span)
    rates = [
        100 * delivered / (delivered + failed) if delivered + failed else None
        for delivered, failed in zip(trend.delivered, trend.failed, strict=True)
    ]
    success = [charts.Series("Attempts that succeeded", "good", rates)]
    latency = [
        charts.Series(label, tone, [statistics.percentile(step, rank) for step in trend.durations])
        for label, tone, rank in (("Median", "busy", 50), ("95th percentile", "warn", 95))
    ]
    return attempts(trend, sum(trend.delivered), trend.failures, lambda outcome: "") | {
        "success_chart": charts.lines("Success rate", trend.times, success, "%", top=100),
        "latency_chart": charts.lines("Latency", trend.times, latency, " ms"),
        "median_ms": statistics.percentile(sum(trend.durations, Counter[int]()), 50),
        "backlog_chart": charts.ranking(_backlog(endpoint, backlog_url), "Nothing is waiting."),
        "suspension_chart": _suspension(endpoint),
        "suspend_after": settings.WEBHOOKS_SUSPEND_AFTER_EVENTS,
        "suspend_least": timedelta(seconds=settings.WEBHOOKS_SUSPEND_MIN_SECONDS),
        "suspend_window": timedelta(seconds=settings.WEBHOOKS_SUSPEND_WINDOW_SECONDS),
    }


def _backlog(endpoint: Endpoint, url: Link) -> list[charts.Bar]:
    return [
        charts.Bar(
            f"{status.label}, {group.label.lower()}",
            group.count.value,
            wording.tone_of(status),
            str(group.count),
            url(status=status.value, since=group.since.isoformat(), until=group.until.isoformat()),
        )
        for status in (Status.PENDING, Status.HELD)
        for group in trends.backlog_by_age(endpoint, status)
        if group.count
    ]


def _suspension(endpoint: Endpoint) -> str:
    most = settings.WEBHOOKS_SUSPEND_AFTER_EVENTS
    if endpoint.suspended_at:
        bar = charts.Bar("Failed events", most, "bad", "Suspended")
    else:
        failed = failure_rule.failed_events(endpoint)
        tone = "bad" if failed >= most * failure_rule.NEARING_SUSPENSION else "warn"
        bar = charts.Bar("Failed events", failed, tone, f"{failed} of {most}")
    return charts.ranking([bar], "", top=most)
