"""Values over time, as stacked columns or as lines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.template.loader import render_to_string

_TICK_MINUTES = (15, 60, 360, 1440, 2880, 10_080)
_MOST_TICKS = 5


@dataclass(frozen=True)
class Series:
    """`tone` is good, bad, warn or busy. A value of None is a gap."""

    label: str
    tone: str
    values: Sequence[float | None]


def columns(title: str, times: Sequence[datetime], series: Sequence[Series]) -> str:
    stacks = list(zip(*([value or 0 for value in each.values] for each in series), strict=True))
    top = _round_up(max(map(sum, stacks)))
    width = 100 / len(times)
    boxes = []
    for step, stack in enumerate(stacks):
        y = 100.0
        for each, value in zip(series, stack, strict=True):
            if value:
                # One failure among thousands must still show.
                height = max(100 * value / top, 1)
                y -= height
                boxes.append((each.tone, (step + 0.12) * width, y, 0.76 * width, height))
    return _render(title, times, series, top, "", boxes=boxes, empty=not boxes)


def lines(
    title: str, times: Sequence[datetime], series: Sequence[Series], unit: str, top: float = 0
) -> str:
    top = top or _round_up(max(value or 0 for each in series for value in each.values))
    dots, strokes = [], []
    for each in series:
        previous = None
        for step, value in enumerate(each.values):
            if value is None:
                previous = None
                continue
            point = (100 * (step + 0.5) / len(times), 100 - 100 * value / top)
            dots.append((each.tone, *point))
            if previous:
                strokes.append((each.tone, *previous, *point))
            previous = point
    return _render(title, times, series, top, unit, dots=dots, strokes=strokes, empty=not dots)


def _render(
    title: str,
    times: Sequence[datetime],
    series: Sequence[Series],
    top: float,
    unit: str,
    **shapes: Any,
) -> str:
    width = 100 / len(times)
    context = {
        "title": title,
        "series": series,
        "levels": [(100 - 50 * half, _short(top * half / 2) + unit) for half in range(3)],
        "ticks": _ticks(times),
        "width": width,
        "hints": [
            (step * width, _hint(time, step, series, unit)) for step, time in enumerate(times)
        ],
    }
    return render_to_string("webhooks/charts/timeline.html", context | shapes)


def _hint(time: datetime, step: int, series: Sequence[Series], unit: str) -> str:
    values = ((each.label, each.values[step]) for each in series)
    known = [f"{label}: {round(value, 1):,}{unit}" for label, value in values if value is not None]
    return "\n".join([f"{time:%d %b %H:%M} UTC", *known])


def _ticks(times: Sequence[datetime]) -> list[tuple[float, str]]:
    minutes = (times[-1] - times[0]) / timedelta(minutes=1)
    every = next(tick for tick in _TICK_MINUTES if minutes / tick <= _MOST_TICKS)
    return [
        (100 * (step + 0.5) / len(times), f"{time:%d %b}" if every >= 1440 else f"{time:%H:%M}")
        for step, time in enumerate(times)
        if time.timestamp() % (every * 60) == 0
    ]


def _round_up(value: float) -> float:
    """The top of an axis: the next round number whose half is also a whole number."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    tops = (power * factor for factor in (1, 2, 3, 4, 6, 8, 10))
    return float(next(top for top in tops if top >= value and top % 2 == 0))


def _short(value: float) -> str:
    for suffix, size in (("M", 1e6), ("k", 1e3)):
        if value >= 10 * size or (suffix == "M" and value >= size):
            return f"{value / size:g}{suffix}"
    return f"{value:,g}"
