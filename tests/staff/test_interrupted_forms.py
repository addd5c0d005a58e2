"""A session that ends under a filled form."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests import dump
from tests.admin.pages import Page, Staff
from tests.staff.people import LOGIN, PASSWORD, enrol, give_password, staff_of
from tests.steps import suspend
from webhooks.admin.display import list_url, url_of
from webhooks.inbound.models import Key, Provider
from webhooks.models import Endpoint, Stop
from webhooks.operations import housekeeping
from webhooks.staff import kept_forms
from webhooks.staff.models import KeptForm, StaffSession

NEW_PROVIDER = f"{list_url(Provider)}new/"
SITE = "http://testserver"


@pytest.fixture
def staff(sam):
    return staff_of(give_password(client=Client(enforce_csrf_checks=True)))


@pytest.fixture
def provider(db):
    return Provider.objects.create(name="bank", scheme="stripe")


def end_sessions():
    StaffSession.objects.all().delete()


def send(page, url=None, origin=SITE, **typed):
    """With the headers that a browser adds."""
    here = page.response.wsgi_request.get_full_path()
    headers = {"Origin": origin, "Referer": SITE + here}
    form = page.fields | typed
    return Page(page.response.client.post(url or here, form, headers=headers, follow=True))


def log_in_again(page, name="sam"):
    assert page.path == LOGIN
    return page.submit(username=name, password=PASSWORD)


def test_the_form_comes_back_filled_in_after_the_second_factor(required, sam, clock):
    enrolled = enrol(clock)
    form = enrolled.staff.open(NEW_PROVIDER)
    clock.shift(12 * 3600)

    login = send(form, name="cards-é", scheme="stripe")
    assert "nothing was saved or done. Log in as the same person" in login
    back = log_in_again(login).submit(code=enrolled.app.now())

    assert (back.path, back.fields["name"]) == (NEW_PROVIDER, "cards-é")
    assert "Here is what you typed" in back
    assert not Provider.objects.exists()
    assert "The provider is added" in back.submit(name="cards")
    assert "session had ended" not in enrolled.staff.open(NEW_PROVIDER)


def test_a_secret_is_neither_stored_in_clear_nor_shown(staff, provider):
    form = staff.open(f"{list_url(Provider)}{provider.id}/keys/new/")
    secret = "whsec_" + "hush" * 8
    end_sessions()

    login = send(form, secret=secret, key_id="the-new-key")

    assert KeptForm.objects.exists()
    assert dump.holding(secret) == dump.holding("the-new-key") == set()
    back = log_in_again(login)
    assert (back.fields["key_id"], "type that once more" in back) == ("the-new-key", True)
    assert secret not in back.html
    assert not Key.objects.exists()
    assert not KeptForm.objects.exists()


def test_a_change_that_someone_made_meanwhile_is_shown_and_not_undone(staff, provider):
    form = staff.open(f"{list_url(Provider)}{provider.id}/settings/")
    end_sessions()
    login = send(form, tolerance_seconds="200")
    Provider.objects.update(retry_horizon_hours=11)

    back = log_in_again(login)

    assert "Someone else has changed this" in back
    back.submit()
    provider.refresh_from_db()
    assert (provider.tolerance_seconds, provider.retry_horizon_hours) == (200, 11)


def test_djangos_own_forms_come_back_too(staff, sam):
    User.objects.update(is_superuser=True)
    form = staff.open(sam)
    end_sessions()

    back = log_in_again(send(form, email="sam@example.com"))

    assert (back.fields["email"], User.objects.get().email) == ("sam@example.com", "")
    back.submit()
    assert User.objects.get().email == "sam@example.com"


def test_a_button_leads_back_to_its_page_and_says_that_it_did_nothing(staff, merchant):
    page = staff.open(merchant)
    export = url_of(merchant).replace("change", "export")
    end_sessions()

    login = send(page, export)
    assert "what you typed" not in login
    back = log_in_again(login)

    assert (back.status, back.path) == (200, url_of(merchant))
    assert "nothing was saved or done. Try again." in back
    assert staff.open(export).path == url_of(merchant)


def test_a_form_from_before_a_login_in_another_tab_comes_back(staff):
    form = staff.open(NEW_PROVIDER)
    end_sessions()
    other_tab = staff.open("/admin/")
    give_password(client=staff.client)

    back = send(form, name="cards", scheme="stripe")

    assert (back.fields["name"], "Here is what you typed" in back) == ("cards", True)
    assert not Provider.objects.exists()
    assert log_in_again(other_tab).path == "/admin/"


def test_a_button_from_before_a_login_in_another_tab_says_that_it_did_nothing(staff, merchant):
    page = staff.open(merchant)
    end_sessions()
    give_password(client=staff.client)

    back = send(page, url_of(merchant).replace("change", "export"))

    assert (back.path, "nothing was saved or done" in back) == (url_of(merchant), True)


def test_a_search_is_run_after_the_login(staff, merchant):
    page = staff.open("/admin/")
    end_sessions()

    assert log_in_again(send(page, "/admin/search/", q=merchant.id)).path == url_of(merchant)


def test_endpoints_that_were_unticked_stay_so(staff, make_endpoint):
    ticked, unticked = make_endpoint(), make_endpoint()
    for endpoint in (ticked, unticked):
        suspend(endpoint)
    form = staff.open(f"{list_url(Endpoint)}verify/")
    assert len(form.fields["endpoints"]) == 2
    end_sessions()

    back = log_in_again(send(form, endpoints=[ticked.id]))

    assert back.fields["endpoints"] == [str(ticked.id)]


def test_another_sites_form_is_not_kept(staff):
    form = staff.open(f"{list_url(Stop)}new/")

    page = send(form, origin="http://127.0.0.9", reason="planted")

    assert (page.status, KeptForm.objects.count()) == (403, 0)


def test_it_comes_back_only_for_its_user_in_its_browser(staff):
    User.objects.create_superuser("kim", password=PASSWORD)
    form = staff.open(NEW_PROVIDER)
    end_sessions()
    login = send(form, name="cards")

    elsewhere, as_kim = give_password(url=NEW_PROVIDER), log_in_again(login, "kim")

    for page in (elsewhere, as_kim, staff.open(NEW_PROVIDER)):
        assert (page.path, page.fields["name"]) == (NEW_PROVIDER, "")


def test_nothing_is_kept_or_promised_for_a_stranger_or_a_deactivated_user(staff):
    form = staff.open(NEW_PROVIDER)
    User.objects.update(is_active=False)

    for page in (send(form, name="cards"), Staff(Client()).post(NEW_PROVIDER, name="cards")):
        assert "nothing was saved" in page
        assert "get back" not in page
    assert not KeptForm.objects.exists()


def test_few_are_kept_and_not_for_long(staff, clock):
    form = staff.open(NEW_PROVIDER)
    end_sessions()
    for number in range(kept_forms.MOST_KEPT + 2):
        staff.client.post(f"/admin/page-{number}/", form.fields)
    assert KeptForm.objects.count() == kept_forms.MOST_KEPT

    clock.shift(12 * 3600 + 1)
    housekeeping.tidy()

    assert not KeptForm.objects.exists()
