"""Against a real OpenID provider. `test_in_chromium.py` does the main cases in a browser."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from testbed import Answer
from testbed.openid import OpenIdProvider
from tests import dump
from tests.admin.pages import Page, Staff
from tests.staff.people import CODE, LOGIN, PASSWORD, entries, give_password, is_signed_in, staff_of
from webhooks.http import slow_calls
from webhooks.staff import openid, sign_in_log
from webhooks.staff.models import Identity

START, CALLBACK = "/admin/login/sso/", "/admin/login/sso/callback/"
ANA = {"preferred_username": "ana", "email": "ana@example.com", "groups": ["helpdesk", "lunch"]}


@pytest.fixture(scope="module")
def running():
    with OpenIdProvider(f"http://testserver{CALLBACK}") as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(running, db, settings):
    for name, value in running.environment.items():
        setattr(settings, name, value)
    settings.WEBHOOKS_OIDC_GROUPS = {
        "helpdesk": ["support"],
        "CN=SRE,DC=example": ["operations", "superuser"],
        "typo": ["suport"],
    }
    running.set_person("u1", **ANA)
    running.alter_id_tokens()
    return running


@pytest.fixture
def sign_in(provider):
    def sign_in(subject="u1", **query):
        client = Client()
        return come_back(client, provider.log_in(client.get(START, query).url, subject))

    return sign_in


def come_back(client, url):
    return Page(client.get(url, follow=True))


def groups_of(name):
    return sorted(User.objects.get(username=name).groups.values_list("name", flat=True))


def test_it_uses_pkce_a_state_and_a_nonce(provider):
    url = Client().get(START).url

    query = parse_qs(urlsplit(url).query)
    assert (query["response_type"], query["code_challenge_method"]) == (["code"], ["S256"])
    assert {"code_challenge", "state", "nonce"} <= set(query)
    assert "client_secret" not in query


def test_a_first_sign_in_makes_the_user_and_asks_for_no_code(sign_in, required, provider):
    page = sign_in(next="/admin/search/?q=1234")

    assert (page.status, page.path) == (200, "/admin/search/")
    ana = User.objects.get()
    assert (ana.email, ana.is_superuser, ana.has_usable_password()) == (ANA["email"], False, False)
    assert groups_of("ana") == ["support"]
    assert entries("signed_in") == [("ana", {"method": "single sign-on"})]
    assert dump.holding(provider.client_secret) == set()


def test_groups_follow_the_claim_at_every_sign_in(sign_in, provider):
    provider.set_person("u1", **ANA | {"groups": "CN=SRE,DC=example"})
    first = staff_of(sign_in())
    assert (groups_of("ana"), first.open(User).status) == (["operations"], 200)

    provider.set_person("u1", **ANA)
    sign_in()

    assert (groups_of("ana"), first.open(User).status) == (["support"], 403)
    assert entries("updated")[-1][1]["groups"] == {"from": ["operations"], "to": ["support"]}


@pytest.mark.parametrize(
    ("groups", "reason"),
    [
        (["lunch", "support", "superuser", "Helpdesk"], "None of your groups"),
        ([], "None of your groups"),
        ({"helpdesk": True}, "None of your groups"),
        (None, "sent no “groups” claim"),
    ],
)
def test_someone_in_no_group_is_refused_and_loses_their_sessions(sign_in, provider, groups, reason):
    earlier = sign_in()
    provider.set_person("u1", **ANA | {"groups": groups})
    provider.set_person("u2", preferred_username="bo", groups=groups)

    for page in (sign_in(), sign_in("u2")):
        assert (page.status, reason in page, is_signed_in(page)) == (403, True, False)

    assert (User.objects.count(), groups_of("ana"), is_signed_in(earlier)) == (1, [], False)
    refused = [(actor, detail["name"]) for actor, detail in entries("sign_in_failed")]
    assert refused == [("ana", "ana"), ("an unknown person", "bo")]


def test_a_group_that_we_lack_is_named(sign_in, provider):
    provider.set_person("u1", groups=["typo"])

    assert "names “suport”, which is not a group" in sign_in()


def test_the_claim_may_be_nested_or_be_named_by_a_url(sign_in, provider, settings):
    settings.WEBHOOKS_OIDC_GROUPS_CLAIM = "realm_access.roles"
    provider.set_person("u1", realm_access={"roles": ["helpdesk"]})
    assert is_signed_in(sign_in())

    settings.WEBHOOKS_OIDC_GROUPS_CLAIM = name = "https://example.com/groups"
    provider.alter_id_tokens(**{name: ["CN=SRE,DC=example"]})
    sign_in()
    assert groups_of("u1") == ["operations"]


def test_people_are_matched_by_subject_and_never_by_email_or_name(sign_in, provider, settings):
    local = User.objects.create_superuser("ana", ANA["email"], PASSWORD)
    settings.WEBHOOKS_EMERGENCY_ACCOUNTS = ["ana-2"]
    provider.set_person("U1", **ANA)

    sign_in()
    sign_in("U1")
    provider.set_person("u1", **ANA | {"preferred_username": "anna", "email": "anna@example.com"})
    sign_in()

    assert [actor for actor, _ in entries("signed_in")] == ["ana-3", "ana-4", "ana-3"]
    assert User.objects.get(username="ana-3").email == "anna@example.com"
    assert User.objects.get(is_superuser=True) == local


def test_the_same_subject_at_another_issuer_is_another_person(sign_in):
    earlier = sign_in()
    Identity.objects.update(issuer="https://earlier.example.com")

    assert not is_signed_in(earlier)
    sign_in()
    assert entries("signed_in")[-1][0] == "ana-2"


@pytest.mark.parametrize("name", ["<b>A\0na</b> Ünal\n", "x" * 5000, 7, ""])
def test_any_name_makes_a_valid_user_name(sign_in, provider, name):
    provider.set_person("u1", preferred_username=name, email=name, groups=["helpdesk"])

    assert is_signed_in(sign_in())
    User.objects.get().clean_fields(exclude=["email"])


def test_a_deactivated_user_is_refused(sign_in):
    earlier = sign_in()
    User.objects.update(is_active=False)

    assert "has been deactivated" in sign_in()
    assert not is_signed_in(earlier)


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"aud": "another-client"}, "aud"),
        ({"aud": [OpenIdProvider.client_id, "another-client"], "azp": "another-client"}, "azp"),
        ({"iss": "https://another.example.com"}, "iss"),
        ({"nonce": "another"}, "nonce"),
        ({"exp": int(time.time()) - 3600}, "expired"),
        ({"sub": "u2"}, "sub"),
        ({"signature": "another key"}, "signature"),
        ({"signature": "none"}, "alg"),
        ({"signature": "no token"}, "no ID token"),
    ],
)
def test_a_faulty_id_token_is_refused(sign_in, provider, fault, named):
    provider.alter_id_tokens(**fault)

    page = sign_in()

    assert (page.status, is_signed_in(page), User.objects.count()) == (403, False, 0)
    [(_, detail)] = entries("sign_in_failed")
    assert named in detail["reason"]


def test_a_wrong_client_secret_is_named(sign_in, settings):
    settings.WEBHOOKS_OIDC_CLIENT_SECRET = "not the secret"

    assert "invalid_client" in sign_in()


def test_cancelling_at_the_provider_is_explained(sign_in):
    assert "The person cancelled" in sign_in("nobody")


def test_an_answer_works_once_and_only_in_the_browser_that_asked(provider):
    asker, other = Client(), Client()
    url = provider.log_in(asker.get(START).url, "u1")
    others_state = parse_qs(urlsplit(other.get(START).url).query)["state"][0]

    assert "began in another browser" in come_back(other, url)
    assert is_signed_in(come_back(asker, url))
    Staff(asker).post("/admin/logout/")
    assert not is_signed_in(come_back(asker, url))

    # With its own state, another browser still lacks the PKCE verifier for this code.
    code = parse_qs(urlsplit(provider.log_in(asker.get(START).url, "u1")).query)["code"][0]
    assert "invalid_grant" in come_back(other, f"{CALLBACK}?code={code}&state={others_state}")


def test_two_tabs_each_get_to_their_own_page(provider):
    client, pages = Client(), ["/admin/search/", "/admin/webhooks/event/"]
    urls = [provider.log_in(client.get(START, {"next": page}).url, "u1") for page in pages]

    assert [come_back(client, url).path for url in urls] == pages


def test_a_frozen_provider_is_a_503_and_takes_few_threads(provider, monkeypatch):
    monkeypatch.setattr(openid, "TIMEOUT_SECONDS", 0.3)
    client = Client()
    provider.process.freeze()
    try:
        page = Staff(client).open(START)
    finally:
        provider.process.thaw()
    assert (page.status, "does not answer" in page) == (503, True)

    monkeypatch.setattr(slow_calls, "MOST_PER_MERCHANT", 0)
    assert "others are waiting" in Staff(client).open(START)


@pytest.mark.parametrize(
    "answer",
    [Answer(500), *(Answer(200, body=body) for body in (b"<html>", b"[]", b"null", b"{}"))],
)
def test_an_address_that_is_no_provider_gets_a_page(settings, make_receiver, answer):
    server = make_receiver(plain_http=True)
    server.answer(answer)
    settings.WEBHOOKS_OIDC_ISSUER = server.url("/issuer")

    page = Staff(Client()).open(START)

    assert page.status in (403, 503)
    assert "Back to the login page" in page


def test_a_provider_with_an_unknown_certificate_is_not_trusted(settings, receiver):
    settings.WEBHOOKS_OIDC_ISSUER = receiver.url("/issuer")

    assert "cannot make a trusted connection" in Staff(Client()).open(START)


def test_strangers_cannot_fill_the_audit_log():
    client = Client()
    state = parse_qs(urlsplit(client.get(START).url).query)["state"][0]
    error = {"state": state, "error": "no\0<b>", "error_description": "x" * 5000}

    pages = [Staff(client).open(CALLBACK, **error) for _ in range(30)]

    assert "<b>" not in pages[0].html
    assert len(entries("sign_in_failed")) == sign_in_log.STRANGERS_RECORDED.most
    assert len(entries("sign_in_failed")[0][1]["reason"]) < 300


def test_passwords_work_only_for_emergency_accounts_which_need_a_code(sam, settings, required):
    User.objects.create_superuser("emergency", password=PASSWORD)
    settings.WEBHOOKS_EMERGENCY_ACCOUNTS = ["emergency"]

    refused = give_password("sam")

    assert (refused.path, refused.text) == (LOGIN, give_password("emergency", "a guess").text)
    assert entries("sign_in_failed")[0][1]["reason"] == "may not use a password"
    assert give_password("emergency").path == CODE


def test_starting_it_does_not_make_a_password_wait_longer_for_its_code(sam, settings, required):
    settings.WEBHOOKS_EMERGENCY_ACCOUNTS = ["sam"]
    halfway = staff_of(give_password())

    halfway.client.get(START)

    assert halfway.open(CODE).path == LOGIN


def test_turning_it_on_ends_the_sessions_of_passwords(sam, settings, provider):
    settings.WEBHOOKS_OIDC_ISSUER = ""
    page = give_password()
    assert is_signed_in(page)
    assert Staff(Client()).open(START).path == Staff(Client()).open(CALLBACK).path == LOGIN

    settings.WEBHOOKS_OIDC_ISSUER = provider.issuer

    assert not is_signed_in(page)


def test_admin_cannot_give_a_providers_user_a_password_or_groups(sign_in, root, settings):
    settings.WEBHOOKS_EMERGENCY_ACCOUNTS = ["root"]
    own = staff_of(sign_in())
    ana = User.objects.get(username="ana")

    form = root.open(ana)
    form.submit(is_superuser="on", groups=[], username="bo")
    refused = root.post(f"/admin/auth/user/{ana.id}/password/", password1="x", password2="x")

    assert "u1 at http://127.0.0.2" in form
    assert (groups_of("ana"), User.objects.get(id=ana.id).is_superuser) == (["support"], False)
    assert (refused.status, "single sign-on" in refused) == (409, True)
    assert "identity provider's" in own.open("/admin/second-factor/")
    form.submit(is_active=None)
    assert not is_signed_in(own)
