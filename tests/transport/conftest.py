from contextlib import closing

import pytest

from webhooks.transport.sender import Sender


@pytest.fixture
def sender():
    with closing(Sender(16)) as sender:
        yield sender
