"""No page shows what is hidden from staff, or answers differently to a right guess at it."""

import pytest
from django.contrib.auth.models import Group, User

from merchants.models import AuditEntry
from testbed import Answer
from tests.steps import OWNER
from webhooks import endpoints
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Endpoint

RIGHT, WRONG = "code=opensesame", "code=somethingelse"
ADDRESS = "https://shop.example/hook"


@pytest.fixture
def guarded(make_endpoint):
    make_endpoint("https://shop.example/other")
    return make_endpoint(f"{ADDRESS}?{RIGHT}")


def shown(page):
    return page.status, page.path, page.links("/change/")


@pytest.mark.parametrize("guess", ["{}", "?{}", "hook?{}", ADDRESS + "?{}"])
def test_no_filter_or_lookup_on_any_list_tells_a_right_guess_from_a_wrong_one(
    viewer, guarded, guess
):
    pages = [page for page in desk._registry.values() if isinstance(page, RecordAdmin)]
    for page in pages:
        lookups = ["url__contains", "endpoint__url__contains", "q", "o"]
        right, wrong = (
            [
                shown(viewer.open(page.model, **{name: guess.format(query)}))
                for name in page.filters.base_fields
            ]
            + [shown(viewer.open(page.model, **dict.fromkeys(lookups, guess.format(query))))]
            for query in (RIGHT, WRONG)
        )
        assert right == wrong, page


@pytest.mark.parametrize("typed", ["SHOP.example/hook", f"{ADDRESS}?{WRONG}"])
def test_the_url_filter_still_finds_an_endpoint_by_what_is_shown(viewer, guarded, typed):
    page = viewer.open(Endpoint, url__icontains=typed)

    assert page.links(str(guarded.id))
    assert "shop.example/other" not in page


def test_search_does_not_confirm_a_guess(viewer, guarded):
    right, wrong = (shown(viewer.search(f"{ADDRESS}?{query}")) for query in (RIGHT, WRONG))

    assert right == wrong
    assert [link for link in right[2] if "/endpoint/" in link] == [url_of(guarded)]


@pytest.mark.parametrize(
    ("model", "lookup"),
    [(User, "password__startswith"), (User, "groups__name"), (Group, "name__regex")],
)
def test_djangos_own_lists_take_no_lookups(root, model, lookup):
    assert root.open(model, **{lookup: "m"}).status == 400
    assert root.open(model, q="root").status == 200


def test_a_server_that_repeats_the_query_does_not_give_it_away(
    support, endpoint, receiver, attempted
):
    endpoints.update(OWNER, endpoint, url=receiver.url(f"/hook?{RIGHT}"))
    moved = {"Location": f"https://www.shop.example/hook/?{RIGHT}"}
    delivery = attempted(Answer(301, moved, f'<a href="/hook/?{RIGHT}">Moved</a>'.encode()))

    pages = [support.open(record).shown() for record in (delivery, delivery.event)]
    verified = support.press(endpoint, "verify")
    pinged = AuditEntry.objects.get(action="endpoint.pinged")
    without_location = [verified, *map(support.open, (endpoint, AuditEntry, pinged))]
    type(delivery).objects.update(status="DEAD", due_at=None, settled_at=delivery.created_at)
    export = b"".join(support.client.get(f"{list_url(DeadLetter)}export/")).decode()

    for page in pages:
        assert "www.shop.example/hook/?[hidden]" in page.html
    for text in [*(page.html for page in pages + without_location), export]:
        assert "301 Moved Permanently" in text
        assert "opensesame" not in text
