"""What the saved counts and the ledger say. Each finding is a sentence for operators, or empty."""

from collections import Counter
from datetime import timedelta

from django.db.models import Count

from webhooks.inbound import counts
from webhooks.inbound.models import Receipt
from webhooks.models import Tally
from webhooks.reporting import counters

# ops/prometheus/alerts.yml has the same figures.
RISE_WINDOW = timedelta(minutes=10)
RISE_BASELINE = timedelta(hours=6)
RISE_AT_LEAST = 10
RISE_FACTOR = 3
FAILURES_AT_LEAST = 3
LATELY = timedelta(hours=1)


def requests_to(provider: str, metric: str, period: timedelta) -> Counter[str]:
    """One provider's counts, by outcome or reason."""
    cells = counters.recent(metric, period).items()
    return Counter({counts.result(c): n for c, n in cells if c.startswith(f"{provider} ")})


def rise_in_rejections() -> str:
    recent = _turned_away(RISE_WINDOW, failed=False)
    earlier = _turned_away(RISE_WINDOW + RISE_BASELINE, failed=False).total() - recent.total()
    usual = earlier * (RISE_WINDOW / RISE_BASELINE)
    if recent.total() < RISE_AT_LEAST or recent.total() <= RISE_FACTOR * usual:
        return ""
    return f"Rejected in the last 10 minutes: {_listed(recent)}."


def failures() -> str:
    failed = _turned_away(LATELY, failed=True)
    return f"In the last hour: {_listed(failed)}." if failed.total() >= FAILURES_AT_LEAST else ""


def unknown_versions() -> str:
    seen = counters.recent(Tally.Metric.INBOUND_UNKNOWN_VERSION, LATELY)
    return f"Such requests in the last hour: {_listed(seen)}." if seen else ""


def in_review() -> Counter[str]:
    """Late deliveries that nobody has approved or rejected, by provider."""
    return _by_provider(Receipt.Outcome.IN_REVIEW)


def awaiting_review() -> str:
    waiting = in_review()
    return f"Waiting for review: {_listed(waiting)}." if waiting else ""


def unfit() -> Counter[str]:
    """Events that did not fit their rule, and that nobody has run or dismissed, by provider."""
    return _by_provider(Receipt.Outcome.UNFIT)


def awaiting_a_fix() -> str:
    waiting = unfit()
    return f"Waiting for a person: {_listed(waiting)}." if waiting else ""


def _by_provider(outcome: str) -> Counter[str]:
    receipts = Receipt.objects.filter(outcome=outcome)
    return Counter(dict(receipts.values_list("provider__name").annotate(count=Count("*"))))


def _turned_away(period: timedelta, *, failed: bool) -> Counter[str]:
    cells = counters.recent(Tally.Metric.INBOUND_REJECTED, period).items()
    return Counter({c: n for c, n in cells if (counts.result(c) == counts.FAILED) == failed})


def _listed(cells: Counter[str]) -> str:
    return ", ".join(f"{label} ({count:,})" for label, count in cells.most_common(5))
