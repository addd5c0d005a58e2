from contextlib import ExitStack

import pytest

from webhooks.contract.refusals import Busy
from webhooks.http import slow_calls


def test_one_merchant_takes_at_most_half_of_the_places_and_they_come_back():
    with ExitStack() as running:
        for merchant, refused in [("one", "one"), ("two", "three")]:
            for _ in range(slow_calls.MOST // 2):
                running.enter_context(slow_calls.admit(merchant))
            with pytest.raises(Busy):
                running.enter_context(slow_calls.admit(refused))

    for _ in range(slow_calls.MOST + 1):
        with pytest.raises(ZeroDivisionError), slow_calls.admit("one"):
            raise ZeroDivisionError
