"""The page of a running job reloads by itself, in a real browser."""

import time

from django.core.signals import request_started
from playwright.sync_api import expect

from tests import steps
from tests.admin.browsing import open_as
from webhooks.history.selections import Selection
from webhooks.support import jobs

# The page reloads every 2 s, but Chromium ignores a reload that closely follows another.
SLOW_ANSWER_SECONDS = 6


def test_a_reload_is_not_cancelled_by_the_next_while_the_server_is_slow(live_server, root, page):
    def be_slow(environ, **signal):
        if environ["PATH_INFO"] == path:
            time.sleep(SLOW_ANSWER_SECONDS)

    path = root.open(jobs.start(steps.STAFF, "rejected_publishes", Selection())).path
    open_as(page, root, live_server, path)
    request_started.connect(be_slow)
    try:
        jobs.run()

        expect(page.get_by_role("heading", level=1)).to_contain_text("Finished")
    finally:
        request_started.disconnect(be_slow)
