"""An endpoint with `children` can have many of a dispatcher's slots, and never anyone else's."""

from merchants.models import PLATFORM
from tests.dispatch.test_scheduler import fill, flow
from webhooks.dispatch.slots import SLOTS, Charge, Usage

PEAK = 1500


def for_children(merchant):
    made = flow(merchant)
    made.limits.children = True
    return made


def test_it_has_room_for_the_peak_to_a_receiver_that_takes_a_second():
    usage = fill(Usage(), [for_children(PLATFORM)], fresh=True)

    # A slot is held until the answer has been recorded, which takes a little longer.
    assert usage.taken >= PEAK * 1.25


def test_when_it_hangs_everyone_else_still_gets_a_whole_share():
    for owner, others in (
        ("market", [flow("market"), flow("acme"), for_children("rival"), for_children(PLATFORM)]),
        (PLATFORM, [flow(PLATFORM), flow("acme"), for_children("market"), for_children(PLATFORM)]),
    ):
        usage = fill(Usage(), [for_children(owner)], fresh=True)
        for other in others:
            before = usage.taken
            assert fill(usage, [other], fresh=True).taken - before == SLOTS // 8


def test_once_it_is_slow_it_leaves_room_for_other_slow_endpoints():
    slow = for_children(PLATFORM)
    slow.slow = True

    usage = fill(Usage(), [slow], fresh=True)

    assert usage.taken == SLOTS // 8
    assert usage.allows(Charge.of(flow("acme", slow=True), fresh=True))


def test_a_merchant_gains_nothing_by_having_more_of_them():
    usage = fill(Usage(), [for_children("market") for _ in range(20)], fresh=True)

    assert usage.taken == SLOTS // 2
    assert usage.allows(Charge.of(flow("acme"), fresh=False))
