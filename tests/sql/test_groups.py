"""One queue of groups never holds up another."""

import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

from webhooks.sql.groups import Groups


def test_a_stuck_queue_takes_one_thread_and_holds_up_no_other():
    unstuck, answers = threading.Event(), Queue()

    def commit(name, group):
        if name == "stuck":
            unstuck.wait(30)
        return name

    with ThreadPoolExecutor(2) as executor:
        groups = Groups(executor, commit, lambda group, name: answers.put(name))
        for name in ("stuck", "stuck", "stuck", "other"):
            groups.add(name, "item", share=1)

        assert answers.get(timeout=10) == "other"
        unstuck.set()
        assert [answers.get(timeout=10) for _ in range(3)] == ["stuck"] * 3


def test_busy_queues_take_turns_and_a_fault_goes_to_its_own_group():
    filled, answers = threading.Event(), Queue()

    def commit(name, group):
        filled.wait(30)
        return 2 // group[0]

    with ThreadPoolExecutor(1) as executor:
        groups = Groups(executor, commit, lambda group, result: answers.put(result))
        for name, item in (("busy", 0), ("busy", 1), ("other", 2)):
            groups.add(name, item, share=1)
        filled.set()

        fault, *results = (answers.get(timeout=10) for _ in range(3))

    assert isinstance(fault, ZeroDivisionError)
    assert results == [1, 2]
