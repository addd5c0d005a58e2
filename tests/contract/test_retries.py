from datetime import UTC, datetime, timedelta

import pytest

from webhooks.contract import outcomes, retries
from webhooks.contract.outcomes import Outcome

START = datetime(2026, 4, 17, 12, tzinfo=UTC)
WAITS = [15, 60, 300, 1800, 7200, 21600, 54000]
DAY = 24 * 3600


def wait(failures, *, after=0, jitter=0, **answer):
    failed_at = START + timedelta(seconds=after)
    due = retries.Schedule(WAITS, jitter).next_attempt(
        failures=failures, first_attempt_at=START, failed_at=failed_at, **answer
    )
    return due and (due - failed_at).total_seconds()


def test_seven_waits_are_followed_by_a_dead_letter():
    assert [wait(failures) for failures in range(1, 9)] == [*WAITS, None]


def test_jitter_only_shortens_a_wait_and_by_at_most_a_tenth():
    waits = [wait(4, jitter=0.1) for _ in range(500)]

    assert 1620 <= min(waits) < 1700
    assert 1720 < max(waits) <= 1800


def test_only_401_404_and_410_end_the_retries():
    final = [status for status in range(300, 600) if wait(1, status_code=status) is None]

    assert final == [401, 404, 410]


def test_retry_after_lengthens_a_wait_and_never_shortens_one():
    assert wait(1, retry_after=120) == 120
    assert wait(3, retry_after=120) == 300


def test_nothing_is_tried_later_than_24_hours_after_the_first_attempt():
    assert wait(2, after=3600, retry_after=DAY) == DAY - 3600
    assert wait(2, after=DAY - 1) == 1
    assert wait(2, after=DAY) is None


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        (" 120\t", 120),
        ("Fri, 17 Apr 2026 12:02:00 GMT", 120),
        ("Friday, 17-Apr-26 12:02:00 GMT", 120),
        ("Fri Apr 17 12:02:00 2026", 120),
        ("Fri, 31 Dec 9999 23:59:59 GMT", DAY),
        pytest.param("9" * 5000, DAY, id="5000 digits"),
    ],
)
def test_retry_after_is_read_as_seconds_or_any_http_date(header, seconds):
    assert retries.retry_after_seconds(header, START) == seconds


@pytest.mark.parametrize(
    "header",
    [
        *(None, "", "0", "-5", "soon", "nan", "inf", "1e3", "²", "1, 2", "\0"),
        *("Fri, 17 Apr 2026 11:00:00 GMT", "Fri, 99 Apr 2026 12:02:00 GMT"),
        "Fri, 17 Apr 99999999999999999999 12:02:00 GMT",
    ],
)
def test_a_retry_after_that_is_junk_or_over_is_ignored(header):
    assert retries.retry_after_seconds(header, START) is None


@pytest.mark.parametrize(
    ("status", "retry_after", "pause"),
    [(500, None, 0), (429, None, 1), (503, 7, 7), (429, 3600, 60)],
)
def test_the_whole_endpoint_pauses_for_a_minute_at_most(status, retry_after, pause):
    assert retries.backoff_seconds(status, retry_after) == pause


def test_every_2xx_and_nothing_else_is_a_delivery():
    delivered = [s for s in range(100, 1000) if outcomes.of_status(s) is Outcome.DELIVERED]

    assert delivered == list(range(200, 300))


def test_an_answer_is_explained_with_what_to_do_about_it():
    assert "https://shop.example/new" in outcomes.explain_status(302, "https://shop.example/new")
    assert "404 Not Found. A 404 ends the retries" in outcomes.explain_status(404, None)
    assert outcomes.explain_status(599, None).startswith("The endpoint answered 599. ")
