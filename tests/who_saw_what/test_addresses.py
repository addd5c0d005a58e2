"""A redirect's `Location` can repeat a payer's data, and an endpoint's query can be a secret."""

import pytest

from testbed import Answer
from tests.who_saw_what import test_portal
from tests.who_saw_what.markers import LOCATION, QUERY, markers_in, recorded
from tests.who_saw_what.test_admin import show_url
from webhooks.models import Delivery

staffs_visit = test_portal.staffs_visit


@pytest.fixture
def redirected(make_endpoint, receiver, publish, dispatch):
    receiver.answer(Answer(302, {"Location": f"/payers/{LOCATION}"}))
    make_endpoint(receiver.url())
    publish()
    dispatch()
    return Delivery.objects.get()


def test_admin_gives_a_location_only_after_show(support, redirected):
    endpoint = redirected.endpoint
    pages = [*map(support.open, (redirected, redirected.event, endpoint))]
    pages.append(support.press(endpoint, "verify"))

    for page in pages:
        assert "Redirects are never followed" in page
        assert markers_in(page.response) == set(), page.path
    assert LOCATION in support.post(show_url(redirected))


def test_a_visit_by_staff_gives_a_location_only_after_show(staffs_visit, redirected):
    visitor = staffs_visit()

    before = visitor.open("delivery", redirected)

    assert "Redirects are never followed" in before
    assert markers_in(before.response) == set()
    assert LOCATION in visitor.post("show_delivery", redirected)


def test_a_visit_by_staff_gives_a_query_only_in_its_form_which_is_recorded(
    staffs_visit, make_endpoint, receiver
):
    secret_url = receiver.url(f"/?code={QUERY}")
    client = {"token_url": secret_url, "client_id": "us", "client_secret": "long-enough-secret"}
    plain, visitor = make_endpoint(receiver.url()), staffs_visit()
    secretive = [make_endpoint(secret_url), make_endpoint(receiver.url("/oauth"), oauth=client)]

    with recorded() as entries:
        pages = [visitor.open("endpoints"), visitor.open("edit", plain)]
        for name in ("endpoint", "test", "rotate", "recover", "delete"):
            pages += [visitor.open(name, endpoint) for endpoint in secretive]
        forms = [visitor.open("edit", endpoint) for endpoint in secretive]

    assert [page.path for page in pages if page.status != 200 or markers_in(page.response)] == []
    assert [markers_in(form.response) for form in forms] == [{QUERY}] * 2
    assert [entry.target for entry in entries] == [str(endpoint.id) for endpoint in secretive]
