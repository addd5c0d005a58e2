from io import StringIO

import pytest
from django.core.management import call_command

from tests.api.conftest import fresh_rate_limits, platform, shop
from webhooks.adoption import copies, public_url

__all__ = ["fresh_rate_limits", "platform", "shop"]

PRODUCTION, STAGING = "https://webhooks.example.com", "https://staging.example.com"


def manage(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


@pytest.fixture
def run_under(db, settings, monkeypatch):
    """The database was released under `PRODUCTION`. `run_under(url)` changes the setting."""
    monkeypatch.setattr(copies, "WATCH_SECONDS", 0)

    def run_under(url):
        settings.WEBHOOKS_PUBLIC_URL = url or "http://localhost:8000"
        settings.WEBHOOKS_PUBLIC_URL_IS_SET = bool(url)

    run_under(PRODUCTION)
    public_url.remember()
    return run_under


@pytest.fixture
def copy(run_under):
    def copy():
        run_under(STAGING)
        return manage("adopt_database", "--copy", "--from", PRODUCTION)

    return copy
