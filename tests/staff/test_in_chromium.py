"""Signing in with a real browser, a real `web` process and a real OpenID provider."""

import pyotp
import pytest
from playwright.sync_api import expect

from testbed import free_port
from testbed.openid import OpenIdProvider
from tests import accessibility
from tests.admin.browsing import follow, press, sees
from tests.staff.people import PASSWORD

HIRE = f"""
from django.contrib.auth.models import User
User.objects.create_superuser("emergency", password="{PASSWORD}")
"""
NEW_PROVIDER = "/admin/inbound/provider/new/"


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def provider(port):
    with OpenIdProvider(f"http://127.0.0.1:{port}/admin/login/sso/callback/") as provider:
        provider.set_person("u1", preferred_username="ana", groups=["sre"])
        yield provider


@pytest.fixture(scope="module")
def stack(open_embedded_stack, provider, port):
    with open_embedded_stack(
        **provider.environment,
        PORT=str(port),
        WEBHOOKS_OIDC_GROUPS='{"sre": "operations"}',
        WEBHOOKS_EMERGENCY_ACCOUNTS="emergency",
        WEBHOOKS_SECOND_FACTOR="required",
        LOG_LEVEL="DEBUG",
    ) as stack:
        stack.start("web", release=False)
        stack.manage("shell", "--command", HIRE)
        yield stack


@pytest.fixture
def tab(page, stack, provider):
    page.route(f"{provider.issuer}/**", lambda route: route.continue_())
    page.goto(f"{stack.url}/admin/")
    return page


def sign_on(tab):
    follow(tab, "Use single sign-on")
    tab.get_by_label("Subject").fill("u1")
    press(tab, "Go on")


def give_password(tab):
    tab.get_by_text("Use an emergency account").click()
    tab.get_by_label("Username").fill("emergency")
    tab.get_by_label("Password").fill(PASSWORD)
    press(tab, "Log in")


def test_single_sign_on_survives_a_rotated_key_and_keeps_a_form(tab, stack, provider):
    sign_on(tab)
    sees(tab, "Overview")
    tab.goto(stack.url + NEW_PROVIDER)
    tab.get_by_label("Name", exact=True).fill("cards")
    provider.rotate_key()
    tab.context.clear_cookies(name="staff_session")

    press(tab, "Save")
    sees(tab, "get back what you typed")
    faults = accessibility.faults(tab)
    sign_on(tab)

    sees(tab, "Here is what you typed")
    expect(tab.get_by_label("Name", exact=True)).to_have_value("cards")
    assert faults + accessibility.faults(tab) == []
    log = stack["web"].log()
    assert "user.signed_in" in log
    assert not any(secret in log for secret in (provider.client_secret, "code_verifier", "eyJ"))


def test_a_token_for_another_audience_is_refused(tab, stack, provider):
    provider.alter_id_tokens(aud="another-client")
    try:
        sign_on(tab)
        sees(tab, "does not let you in")
    finally:
        provider.alter_id_tokens()

    sees(tab, "aud")
    assert accessibility.faults(tab) == []
    tab.goto(f"{stack.url}/admin/")
    sees(tab, "Use single sign-on")


@pytest.fixture
def provider_down(provider):
    provider.stop()
    yield
    provider.start()


def test_with_the_provider_down_an_emergency_account_enrols_and_gets_in(tab, stack, provider_down):
    follow(tab, "Use single sign-on")
    sees(tab, "The identity provider does not answer")
    faults = accessibility.faults(tab)
    follow(tab, "Back to the login page")

    give_password(tab)
    app = pyotp.TOTP(tab.locator("#key").inner_text().replace(" ", ""))
    faults += accessibility.faults(tab)
    tab.get_by_role("textbox", name="Code").fill(app.now())
    press(tab, "Confirm and log in")
    recovery_codes = tab.locator("#secret").inner_text().split()
    faults += accessibility.faults(tab)
    follow(tab, "I have saved them")
    sees(tab, "Overview")

    press(tab, "Log out")
    follow(tab, "Log in again")
    give_password(tab)
    sees(tab, "Enter your code")
    faults += accessibility.faults(tab)
    tab.get_by_role("textbox", name="Code").fill(recovery_codes[0])
    press(tab, "Log in")
    sees(tab, "9 recovery codes left")
    follow(tab, "Second factor")
    faults += accessibility.faults(tab)
    follow(tab, "Set up another app…")
    assert faults + accessibility.faults(tab) == []
    assert not any(each in stack["web"].log() for each in (app.secret, PASSWORD, *recovery_codes))
