import pytest

from webhooks.contract import pacing


@pytest.mark.parametrize("rate", [1, 7, 500, 10_000])
def test_a_sender_that_always_has_work_gets_its_rate_and_one_burst(rate):
    next_send_at, sent = 0.0, 0
    for step in range(60 * 20):
        now = 1_800_000_000 + step / 20
        taken = pacing.available(next_send_at, rate, now)
        next_send_at = pacing.after(next_send_at, rate, now, taken)
        sent += taken

    assert 60 * rate <= sent <= 60.1 * rate + 1


def test_idle_time_saves_up_no_more_than_one_burst():
    assert pacing.available(next_send_at=0, rate=500, now=1_800_000_000) == 50


def test_a_paused_endpoint_gets_nothing_until_the_pause_ends():
    next_send_at = pacing.paused_until(100)

    assert pacing.opens_at(next_send_at) == pytest.approx(100)
    assert pacing.available(next_send_at, 500, now=99.99) == 0
    assert pacing.available(next_send_at, 500, now=100.01) > 0
