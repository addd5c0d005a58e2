from django.utils import timezone

from webhooks.models import Heartbeat
from webhooks.reporting import key_faults


def test_the_front_page_names_the_key_service_and_what_is_wrong_with_it(viewer, settings):
    assert "Key ring" not in viewer.open("/admin/")
    Heartbeat.objects.create(role="dispatcher", process="a", seen_at=timezone.now())
    assert "Key ring working" in viewer.open("/admin/")

    settings.WEBHOOKS_KEY_SERVICE = "vault"
    key_faults.Reporter().report("Vault is sealed.")

    page = viewer.open("/admin/")
    assert "Vault failing" in page
    assert "Vault is sealed." in page
