"""A few labelled amounts, as horizontal bars."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.template.loader import render_to_string


@dataclass(frozen=True)
class Bar:
    """`text` is shown in place of the value, and `url` is where the label leads."""

    label: str
    value: float
    tone: str
    text: str = ""
    url: str = ""


def ranking(bars: Sequence[Bar], empty: str, top: float = 0) -> str:
    top = top or max((bar.value for bar in bars), default=0) or 1
    rows = [
        (bar, max(100 * bar.value / top, 1) if bar.value else 0, bar.text or f"{bar.value:,}")
        for bar in bars
    ]
    return render_to_string("webhooks/charts/ranking.html", {"rows": rows, "empty": empty})
