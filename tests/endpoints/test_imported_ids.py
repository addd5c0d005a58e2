"""An imported endpoint's id follows from its URL, and must not give the URL's query away."""

import uuid

import pytest

from tests.steps import OWNER
from webhooks import endpoints
from webhooks.endpoints import importing
from webhooks.models import Endpoint

URL = "https://a.example/hook?pin=4711"
FILE = f"merchant,name,email,url,secret\n7,Seven,a@example.com,{URL},secret-of-the-first"
# What format 2 made of that row, and what anyone can work out from a guess at the query.
GUESSED_ID = uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_URL, f"{URL} 7").bytes, version=4)


def test_a_guess_at_the_query_cannot_be_checked_against_the_id(run):
    run(FILE)

    assert Endpoint.objects.get().id != GUESSED_ID


@pytest.mark.parametrize("by_format_2", [False, True])
@pytest.mark.parametrize("deleted", [False, True])
def test_one_that_has_moved_or_gone_is_not_imported_again(run, monkeypatch, by_format_2, deleted):
    with monkeypatch.context() as patched:
        if by_format_2:
            patched.setattr(importing, "_id_of", lambda place: GUESSED_ID)
        run(FILE)
    endpoint = Endpoint.objects.get()
    endpoints.update(OWNER, endpoint, url="https://a.example/new")
    if deleted:
        endpoints.delete(OWNER, endpoint)

    assert run(FILE) == "Created 0 merchants and 0 endpoints. Already there: 1.\n"
