from datetime import timedelta

import pytest

from tests.api.conftest import fresh_rate_limits, looked_up, platform, shop
from tests.portal.conftest import owner
from webhooks.support import withdrawal_job

__all__ = ["fresh_rate_limits", "looked_up", "owner", "platform", "shop"]


@pytest.fixture(autouse=True)
def _no_resting(monkeypatch):
    monkeypatch.setattr(withdrawal_job, "PUBLISHING_LAG", timedelta(0))
    monkeypatch.setattr(withdrawal_job, "REST_SECONDS", 0.01)
