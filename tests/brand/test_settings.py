import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured


@pytest.fixture
def read(monkeypatch):
    def read(name, value):
        monkeypatch.setenv(f"WEBHOOKS_{name}", str(value))
        return runpy.run_path("config/settings/brand.py")[f"WEBHOOKS_{name}"]

    return read


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("BRAND_NAME", " Café\N{NO-BREAK SPACE} Pay ", "Café Pay"),
        ("BRAND_COLOR", "FA0", "#ffaa00"),
        ("BRAND_COLOR", "#0A7D55", "#0a7d55"),
        ("USER_AGENT", "", "PaymentPlatform-Webhook/2.0"),
        ("EVENT_SOURCE", "", "/payments"),
        ("EVENT_SOURCE", "urn:acme:payments", "urn:acme:payments"),
        (
            "PORTAL_ORIGINS",
            "HTTPS://App.Acme.example:443/, https://bücher.example:8443,http://localhost:3000",
            [
                "https://app.acme.example",
                "https://xn--bcher-kva.example:8443",
                "http://localhost:3000",
            ],
        ),
    ],
)
def test_a_value_is_read_as_it_was_meant(read, name, typed, meant):
    assert read(name, typed) == meant


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("BRAND_NAME", "A" * 61, "at most 60"),
        ("BRAND_COLOR", "red; background: url(x)", "hex digits"),
        ("BRAND_COLOR", "#", "hex digits"),
        ("BRAND_LOGO", "missing.png", "No such file"),
        ("BRAND_LOGO", "README.md", ".svg"),
        ("BRAND_LOGO", "http://cdn.example/logo.png", "https"),
        ("USER_AGENT", "Acme\r\nX-Other: 1", "one line"),
        ("USER_AGENT", "Café/1", "ASCII"),
        ("EVENT_SOURCE", "Acme Pay", "no spaces"),
        ("EMAIL_TEMPLATES", "missing", "not a folder"),
        ("DASHBOARD_URL", "app.acme.example", "https://"),
        ("DASHBOARD_URL", "https://app.acme.example/{merchant}", "{merchant_id}"),
        ("PORTAL_ORIGINS", "*", "https://"),
        ("PORTAL_ORIGINS", "https://*.acme.example", "wildcard"),
        ("PORTAL_ORIGINS", "https://a.example https://b.example", "no space"),
        ("PORTAL_ORIGINS", "https://a.example;sandbox", "one host"),
        ("PORTAL_ORIGINS", "https://a.example/settings", "write https://a.example"),
        ("PORTAL_ORIGINS", "http://a.example", "https://"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_with_its_cause(read, name, typed, cause):
    with pytest.raises(ImproperlyConfigured, match=f"WEBHOOKS_{name} is not valid") as refusal:
        read(name, typed)
    assert cause in str(refusal.value)


def test_framing_needs_the_service_to_be_on_https(read, monkeypatch):
    monkeypatch.setattr("config.settings.web.WEBHOOKS_PUBLIC_URL", "http://hooks.example")
    with pytest.raises(ImproperlyConfigured, match="WEBHOOKS_PUBLIC_URL must be https"):
        read("PORTAL_ORIGINS", "https://app.acme.example")
