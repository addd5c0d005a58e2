from typing import Any

from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Id, Input, Line, Moment, Output
from webhooks.contract.refusals import Invalid
from webhooks.support import withdrawal_job, withdrawals


class NewWithdrawal(Input):
    since = Moment(required=False, help_text="From this time on. UTC unless it has an offset.")
    until = Moment(
        end=True, required=False, help_text="Before this time, which cannot be in the future."
    )
    type = Line(required=False, help_text="Default: every type.")
    merchant = Line(required=False, help_text="Default: every merchant.")
    ids = serializers.ListField(
        child=Id(),
        required=False,
        help_text=f"Up to {withdrawals.MOST_IDS:,} events, in place of the four fields above.",
    )
    reason = Line(
        withdrawals.LONGEST_REASON,
        required=False,
        help_text="Required, except in a dry run. Merchants never see it.",
    )
    expected = serializers.IntegerField(
        required=False, min_value=0, help_text="The preview's `events`. Any other count gets 409."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Only count the events.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not (attrs["dry_run"] or attrs.get("reason")):
            raise Invalid("is required.", "reason")
        return attrs


class WithdrawalPreview(Output):
    events = serializers.IntegerField(help_text="How many would be withdrawn.")
    delivered = serializers.IntegerField(help_text="How many of them have reached an endpoint.")
    in_feed = serializers.IntegerField(help_text="How many of them may have been read in a feed.")
    merchants = serializers.IntegerField(help_text="How many merchants they belong to.")
    already_withdrawn = serializers.IntegerField(help_text="These are not among `events`.")


class Withdrawal(Output):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(models.BulkJob.Status.values, source="job.status")
    reason = serializers.CharField()
    since = serializers.DateTimeField(allow_null=True)
    until = serializers.DateTimeField(allow_null=True)
    type = serializers.CharField(allow_null=True)
    merchant = serializers.CharField(source="merchant_id", allow_null=True)
    ids = serializers.ListField(child=serializers.UUIDField(), allow_null=True)
    total = serializers.IntegerField(source="job.total", help_text="The events to withdraw.")
    withdrawn = serializers.IntegerField(source="job.examined", help_text="How many so far.")
    cancelled = serializers.IntegerField(help_text="The waiting deliveries that it has cancelled.")
    waiting_for_publishes = serializers.SerializerMethodField(
        help_text="True while an open transaction may still commit an event inside the range."
    )
    error = serializers.SerializerMethodField(help_text="Why it failed. Withdraw the rest anew.")
    requested_by = serializers.CharField(source="job.requested_by")
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(
        source="job.finished_at", allow_null=True, help_text="Set once it has finished or failed."
    )

    def get_waiting_for_publishes(self, withdrawal: models.Withdrawal) -> bool:
        return withdrawal_job.waits_for_publishes(withdrawal)

    def get_error(self, withdrawal: models.Withdrawal) -> str | None:
        return withdrawal.job.error or None
