"""The defaults, and settings that are wrong."""

import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from webhooks.staff import checks

SOUND = {
    "WEBHOOKS_OIDC_ISSUER": "https://login.example.com/staff",
    "WEBHOOKS_OIDC_CLIENT_ID": "webhooks",
    "WEBHOOKS_OIDC_GROUPS": '{"sre": "operations"}',
}


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for module in ("environment", "web"):
            name = f"config.settings.{module}"
            monkeypatch.setattr(sys.modules["config.settings"], module, sys.modules[name])
            monkeypatch.delitem(sys.modules, name)
        return runpy.run_path(sys.modules["config.settings.logins"].__file__)

    return read


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "optional"),
        ({"WEBHOOKS_PUBLIC_URL": "https://webhooks.example.com"}, "required"),
        ({"WEBHOOKS_PUBLIC_URL": "HTTPS://webhooks.example.com"}, "required"),
        ({"WEBHOOKS_SECOND_FACTOR": " Required"}, "required"),
        ({"WEBHOOKS_PUBLIC_URL": "https://demo.example.com", "WEBHOOKS_DEMO": "1"}, "optional"),
    ],
)
def test_a_second_factor_is_required_by_default_under_https(read, variables, expected):
    assert read(**variables)["WEBHOOKS_SECOND_FACTOR"] == expected


def test_the_demo_asks_for_nothing_but_its_password(read):
    found = read(**SOUND, WEBHOOKS_SECOND_FACTOR="required", WEBHOOKS_DEMO="1")

    assert (found["WEBHOOKS_OIDC_ISSUER"], found["WEBHOOKS_SECOND_FACTOR"]) == ("", "optional")


@pytest.mark.parametrize("ending", ["", "/", "/.well-known/openid-configuration"])
def test_the_issuer_is_read_as_providers_show_it(read, ending):
    issuer = SOUND["WEBHOOKS_OIDC_ISSUER"]
    found = read(**SOUND | {"WEBHOOKS_OIDC_ISSUER": issuer + ending}, WEBHOOKS_OIDC_SCOPES="a, b")

    assert found["WEBHOOKS_OIDC_ISSUER"] == issuer
    assert found["WEBHOOKS_OIDC_SCOPES"] == "openid a b"
    assert found["WEBHOOKS_OIDC_GROUPS"] == {"sre": ["operations"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WEBHOOKS_SECOND_FACTOR", "requried"),
        ("WEBHOOKS_OIDC_ISSUER", "http://login.example.com"),
        ("WEBHOOKS_OIDC_ISSUER", "login.example.com"),
        ("WEBHOOKS_OIDC_ISSUER", ""),
        ("WEBHOOKS_OIDC_CLIENT_ID", ""),
        ("WEBHOOKS_OIDC_GROUPS", ""),
        ("WEBHOOKS_OIDC_GROUPS", "sre=operations"),
        ("WEBHOOKS_OIDC_GROUPS", '{"sre": 1}'),
    ],
)
def test_a_wrong_setting_stops_the_process_and_is_named(read, name, value):
    with pytest.raises(ImproperlyConfigured, match=name):
        read(**SOUND | {name: value})


def test_the_deploy_check_warns_of_a_password_alone_and_of_no_way_in(settings):
    assert checks.sign_in() == []

    settings.SESSION_COOKIE_SECURE = True
    settings.WEBHOOKS_OIDC_ISSUER = SOUND["WEBHOOKS_OIDC_ISSUER"]

    assert [each.id for each in checks.sign_in()] == ["webhooks.W301", "webhooks.W302"]
