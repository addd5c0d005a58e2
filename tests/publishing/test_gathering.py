"""When a group is closed. The time limit is made long, so a needless wait fails the test."""

from queue import Queue

import pytest
from django import db

from webhooks.publishing import group_commit, submissions
from webhooks.publishing.submissions import Submission
from webhooks.sql import groups


class Commits:
    """A group commit whose commits end when the test says so."""

    def __init__(self, monkeypatch):
        self._begun, self._ends, self._answers = Queue(), Queue(), Queue()
        monkeypatch.setattr(submissions, "commit", self._commit)
        monkeypatch.setattr(db, "close_old_connections", lambda: None)
        self.groups = group_commit.GroupCommit()

    def _commit(self, group):
        self._begun.put(len(group))
        self._ends.get()

    def submit(self, count, events=1):
        for _ in range(count):
            self.groups.submit(Submission([{}] * events, on_done=self._answers.put))

    def next_size(self):
        self._size = self._begun.get(timeout=30)
        return self._size

    def end(self):
        self._ends.put(None)
        for _ in range(self._size):
            self._answers.get(timeout=30)


@pytest.fixture
def commits(monkeypatch):
    monkeypatch.setattr(groups, "GATHER_SECONDS", 90)
    commits = Commits(monkeypatch)
    yield commits
    # Python would wait at its exit for a group that is still gathering, so this one is filled.
    monkeypatch.setattr(groups, "GATHER_SECONDS", 0)
    monkeypatch.setattr(submissions, "commit", lambda group: None)
    answers = Queue()
    commits.groups.submit(Submission([{}] * group_commit.GROUP_EVENTS, on_done=answers.put))
    answers.get(timeout=30)


def with_three_behind_one(commits):
    commits.submit(1)
    assert commits.next_size() == 1
    commits.submit(3)
    commits.end()


def test_a_lone_caller_never_waits(commits):
    for _ in range(3):
        commits.submit(1)
        assert commits.next_size() == 1
        commits.end()


def test_callers_that_wait_for_their_answers_share_a_commit_as_soon_as_all_are_back(commits):
    with_three_behind_one(commits)

    for returning in (1, 4, 4):
        commits.submit(returning)
        assert commits.next_size() == 4
        commits.end()


def test_callers_that_do_not_come_back_are_waited_for_only_briefly(commits, monkeypatch):
    monkeypatch.setattr(groups, "GATHER_SECONDS", 0.01)
    with_three_behind_one(commits)

    assert commits.next_size() == 3
    commits.end()


def test_a_full_group_does_not_wait(commits):
    with_three_behind_one(commits)
    commits.submit(1)
    commits.next_size()
    commits.end()

    commits.submit(1, events=group_commit.GROUP_EVENTS)

    assert commits.next_size() == 1
    commits.end()


def test_an_outage_while_a_group_is_halved_fails_only_those_still_undecided(commits, monkeypatch):
    def commit(group):
        names = [each.events[0] for each in group]
        if "unfit" in names:
            raise db.DataError
        if "late" in names:
            raise db.OperationalError

    with_three_behind_one(commits)
    commits.submit(1)
    commits.next_size()
    commits.end()
    monkeypatch.setattr(submissions, "commit", commit)
    monkeypatch.setattr(submissions, "commit_alone", lambda each: commit([each]))
    answers = Queue()

    for name in ("good", "unfit", "late", "later"):
        commits.groups.submit(Submission([name], on_done=answers.put))

    assert [type(answers.get(timeout=30).error) for _ in range(4)] == [
        type(None),
        db.DataError,
        db.OperationalError,
        db.OperationalError,
    ]
