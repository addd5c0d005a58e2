from dataclasses import asdict

from tests.admin.pages import PRIVATE_DATA, last_change
from webhooks.contract import compatibility
from webhooks.models import BulkJob, Event, EventType, Profile
from webhooks.support import jobs


def test_a_profile_is_defined_and_shows_who_is_still_on_it(operations, support, viewer, endpoint):
    new = "/admin/webhooks/profile/-/new/"
    form = asdict(compatibility.Style("X-Sig", body="data")) | {"name": "legacy"}
    assert support.post(new, **form).status == 403
    assert "“Id header” is required" in operations.post(new, **form)
    operations.post(new, **form | {"id_header": "X-Id"})
    profile = Profile.objects.get(name="legacy")

    support.press(endpoint, "set_profile", profile="legacy")

    assert last_change() == ("support", "endpoint.updated", str(endpoint.id))
    assert "legacy X-Sig 1 endpoint" in viewer.open(Profile)
    [link] = viewer.open(profile).links("profile=legacy")
    assert str(endpoint) in viewer.open(link)
    assert "still has endpoints" in operations.press(profile, "delete")


def test_operations_exports_and_deletes_a_merchant(operations, support, merchant, dead_letter):
    export = "/admin/merchants/merchant/acme/export/"
    assert support.post(export).status == support.press(merchant, "delete", id="acme").status == 403
    assert PRIVATE_DATA.encode() in b"".join(operations.client.post(export).streaming_content)
    assert "type its id, which is acme" in operations.press(merchant, "delete", id="other")

    started = operations.press(merchant, "delete", id="acme")
    assert "cannot be stopped" in operations.press(BulkJob.objects.get(), "stop")
    jobs.run()

    assert "1 event erased" in operations.open(started.path)
    assert "Deleted merchant" in operations.open(merchant)
    assert operations.open(dead_letter.endpoint).status == 200


def test_operations_erases_one_payload(operations, dead_letter):
    page = operations.press(Event.objects.get(), "erase")

    for each in (page, operations.open(dead_letter)):
        assert "It has been erased" in each
        assert PRIVATE_DATA not in each
    assert "has been erased" in operations.press(dead_letter, "replay")


def test_a_type_starts_as_a_draft_and_is_deleted(operations):
    form = {"description": "Typo.", "schema": '{"properties": {"id": {}}}', "example": "{}"}
    new = "/admin/webhooks/eventtype/new/"
    operations.post(new, type="REFUND_CRAETED", draft="on", lookup_fields=" id, ", **form)
    typo = EventType.objects.get(name="REFUND_CRAETED")
    assert (typo.status, typo.lookup_fields) == ("draft", ["id"])

    assert "REFUND_CRAETED v1 is deleted" in operations.press(typo, "delete")
