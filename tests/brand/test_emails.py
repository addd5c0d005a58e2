from pathlib import Path

import pytest
from django.db import connection

from merchants.models import PLATFORM, Merchant
from webhooks.health import endpoint_notices
from webhooks.messaging import email_templates
from webhooks.models import Notice

TEMPLATES = Path(email_templates.__file__).parents[1] / "templates"
# Enough for each template to take the branches that give advice.
MISSED = {"count": 1}
ENDPOINT = {"suspended_at": True, "disabled_by": "merchant", "rate_limit": 1}
FACTS = {
    "endpoint": ENDPOINT,
    "missed": MISSED,
    "successor": 2,
    "troubles": [{"endpoint": ENDPOINT, "missed": MISSED, "suggested_limit": 2}],
}


@pytest.fixture
def folder(settings, tmp_path):
    settings.WEBHOOKS_EMAIL_TEMPLATES = tmp_path / "emails"
    settings.WEBHOOKS_EMAIL_TEMPLATES.mkdir()
    return settings.WEBHOOKS_EMAIL_TEMPLATES


def suspension_notice(endpoint):
    endpoint_notices.report_suspension(endpoint)
    return Notice.objects.get()


def test_with_a_dashboard_every_email_links_to_it_and_none_asks_for_a_key(settings):
    def bodies():
        names = sorted(TEMPLATES.glob("webhooks/email/*.txt"))
        return {
            name.stem: email_templates.write(
                str(name.relative_to(TEMPLATES)), "", Merchant(id="a/b"), **FACTS
            ).body
            for name in names
            if name.stem != "recover"
        }

    assert "curl" in bodies()["suspended"]
    settings.WEBHOOKS_DASHBOARD_URL = "https://app.acme.example/{merchant_id}/hooks?a=1&b=2"
    settings.WEBHOOKS_BRAND_NAME = "Acme & Pay"

    for name, body in bodies().items():
        assert body.endswith("https://app.acme.example/a%2Fb/hooks?a=1&b=2\n\nAcme & Pay\n"), name
        assert "curl" not in body, name
        assert "API key" not in body, name


@pytest.mark.parametrize("merchant", [None, Merchant(id=PLATFORM)])
def test_operators_are_not_sent_to_the_merchants_dashboard(settings, merchant):
    settings.WEBHOOKS_DASHBOARD_URL = "https://app.acme.example"
    assert "acme" not in email_templates.write("webhooks/email/suspended.txt", "", merchant).body


def test_a_template_replaces_a_body_and_a_subject(folder, endpoint):
    endpoint.description = "<Orders & more>"
    (folder / "_frame.txt").write_text("Grüß Gott,\n{% block text %}{% endblock %}")
    (folder / "suspended.txt").write_text(
        '{% extends "_frame.txt" %}{% block text %}{{ endpoint.description }}{% endblock %}'
    )
    (folder / "suspended.subject.txt").write_text("{{ merchant.name }}:\r\n{{ subject }}\n")

    notice = suspension_notice(endpoint)

    assert notice.body == "Grüß Gott,\n<Orders & more>\n"
    assert notice.subject.startswith("Shop acme: Webhooks to ")


def test_a_template_that_was_saved_on_windows_leaves_no_mark(folder, endpoint):
    (folder / "suspended.txt").write_bytes("Dear\r\n{{ merchant.id }}".encode("utf-8-sig"))
    assert suspension_notice(endpoint).body == "Dear\nacme\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"{% if held %}", "Unclosed tag"),
        (b'{% include "missing.txt" %}', "missing.txt"),
        (b'{% include "suspended.txt" %}', "RecursionError"),
        (b"Fix {{ endpont.url }}", "no variable endpont.url"),
        (b" \n", "empty"),
        (b"Gr\xfc\xdf Gott", "utf-8"),
        (b"{{ endpoint.failing_query }}", "missing_table"),
    ],
)
def test_a_broken_template_loses_no_notice(folder, endpoint, caplog, text, cause):
    endpoint.failing_query = lambda: connection.cursor().execute("SELECT 1 FROM missing_table")
    (folder / "suspended.txt").write_bytes(text)
    (folder / "suspended.subject.txt").write_bytes(text)

    notice = suspension_notice(endpoint)

    assert notice.body.startswith("We have stopped sending webhooks")
    assert notice.subject.endswith("are suspended")
    assert "suspended.txt cannot be used" in caplog.text
    assert cause in caplog.text


def test_faults_in_the_folder_are_logged_at_start(folder, caplog):
    for name, text in {"suspnded.txt": "", "failing.txt": "{% if %}", "_part.txt": "ok"}.items():
        (folder / name).write_text(text)

    email_templates.log_faults(folder)

    broken, misnamed = caplog.messages
    assert "failing.txt cannot be used" in broken
    assert "suspnded.txt is none of these: backlog.txt" in misnamed
