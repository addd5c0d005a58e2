from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from merchants import models
from webhooks.api.paging import Paging, Range
from webhooks.api.serializers.base import Id, JsonObject, Line, Output
from webhooks.support import audit_log

KINDS = models.AuditEntry.ActorKind.values


class AuditFilter(Range):
    action = Line(
        1000,
        required=False,
        help_text="Such as `payload.read`; or a noun, such as `endpoint`; or a verb, such as "
        "`replay`. Put commas between several.",
    )
    actor = Line(1000, required=False, help_text="A person's whole name, or a key's name or id.")
    actor_kind = serializers.ChoiceField(KINDS, required=False)
    target = Line(required=False, help_text="The whole id of the record.")
    merchant_id = Line(required=False)
    event_id = Id(
        required=False, help_text="Entries about this event, and every read that showed it."
    )


class AuditQuery(Paging, AuditFilter):
    # Not blank: a variable that was never set must not quietly start the log again.
    cursor = Line(2048, required=False, help_text="The `cursor` of the last answer.")


class AuditEntry(Output):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField(help_text="What `since` and `until` compare with.")
    actor_kind = serializers.ChoiceField(KINDS)
    actor = serializers.CharField()
    action = serializers.CharField(help_text="Reading a payload is `payload.read`.")
    merchant_id = serializers.CharField(allow_null=True)
    target = serializers.CharField(help_text="The record, list or path that it is about.")
    detail = serializers.SerializerMethodField(help_text="It holds no payload and no secret.")

    @extend_schema_field(JsonObject)
    def get_detail(self, entry: models.AuditEntry) -> dict[str, Any]:
        return audit_log.shown_detail(entry)


class AuditPage(Output):
    results = AuditEntry(many=True, help_text="Oldest first, but for those that committed late.")
    cursor = serializers.CharField(help_text="Store it once these are handled, even if none came.")
    next = serializers.URLField(allow_null=True, help_text="Null once you have caught up.")
