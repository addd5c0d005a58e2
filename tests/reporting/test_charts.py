import re
from datetime import UTC, datetime, timedelta

from webhooks.reporting import charts

TIMES = [datetime(2026, 4, 17, 12, tzinfo=UTC) + timedelta(minutes=15 * n) for n in range(4)]


def boxes(svg, tone):
    found = re.findall(rf'<rect class="{tone}" x="[^"]+" y="([^"]+)%".*?height="([^"]+)%"', svg)
    return [(float(y), float(height)) for y, height in found]


def test_columns_stack_to_scale_under_a_round_top():
    series = [
        charts.Series("Good", "good", [20, 0, 30, 0]),
        charts.Series("Bad", "bad", [0, 0, 8, 0]),
    ]

    svg = charts.columns("Traffic", TIMES, series)

    assert boxes(svg, "good") == [(50, 50), (25, 75)]
    assert boxes(svg, "bad") == [(5, 20)]
    assert re.findall(">([^<]+)</text>", svg) == [
        "0",
        "20",
        "40",
        "12:00",
        "12:15",
        "12:30",
        "12:45",
    ]


def test_one_failure_among_thousands_still_shows():
    series = [
        charts.Series("Good", "good", [90_000] * 4),
        charts.Series("Bad", "bad", [0, 1, 0, 0]),
    ]

    assert boxes(charts.columns("Traffic", TIMES, series), "bad") == [(9, 1)]


def test_a_line_is_broken_where_there_is_no_value():
    svg = charts.lines("Rate", TIMES, [charts.Series("Rate", "good", [100, None, 0, 50])], "%")

    assert (svg.count("<circle"), svg.count('<line class="good"')) == (3, 1)


def test_a_chart_with_nothing_to_show_says_so():
    assert "No attempts" in charts.columns(
        "Traffic", TIMES, [charts.Series("Good", "good", [0] * 4)]
    )
    assert "All quiet" in charts.ranking([], "All quiet")


def test_labels_stay_text():
    assert "<i>" not in charts.ranking([charts.Bar("<i>", 1, "bad")], "")
