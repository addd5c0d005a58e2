import os

import pytest
from django.db import connection

from webhooks.processes import dispatchers


@pytest.mark.parametrize(
    ("cores", "quota", "expected"),
    [
        (1, None, 1),
        (4, None, 3),
        (4, "max 100000", 3),
        (64, None, 8),
        pytest.param(64, "250000 100000", 2, id="a container with two and a half cores"),
    ],
)
def test_the_line_uses_the_cores_that_it_is_given(monkeypatch, tmp_path, cores, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)), raising=False)
    monkeypatch.setattr(dispatchers, "CPU_QUOTA", tmp_path / "cpu.max")
    if quota:
        dispatchers.CPU_QUOTA.write_text(quota)

    assert dispatchers.count() == (expected if connection.vendor == "postgresql" else 1)
