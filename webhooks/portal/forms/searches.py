"""The filters above the lists."""

from datetime import datetime
from uuid import UUID

from django import forms
from django.http import QueryDict
from django.utils.text import Truncator

from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Invalid
from webhooks.forms.fields import Moment, RangeForm, choice
from webhooks.history.paging import Window, read_cursor
from webhooks.models import Delivery, Endpoint
from webhooks.portal.forms.base import Form
from webhooks.support import wording


class Search(RangeForm, Form):
    q = forms.CharField(
        label="Search",
        required=False,
        widget=forms.SearchInput({"placeholder": "Order, payment or event id"}),
    )
    since = Moment("From (UTC)")
    until = Moment("To (UTC)", end=True)
    cursor = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_cursor(self) -> tuple[datetime, UUID] | None:
        try:
            return read_cursor(self.cleaned_data["cursor"])
        except Invalid:
            raise forms.ValidationError("This link to older rows is not whole.") from None

    def take_window(self, limit: int) -> Window:
        """The rest of `cleaned_data` is then the list's own filters."""
        return Window(limit, *map(self.cleaned_data.pop, ("cursor", "since", "until")))


class DeliverySearch(Search):
    def __init__(self, merchant_id: str, query: QueryDict) -> None:
        super().__init__(query)
        statuses = [(status, wording.label_of(status)) for status in Delivery.Status]
        owned = Endpoint.objects.filter(merchant_id=merchant_id).order_by("created_at")
        names = [(each.id, _with_description(each)) for each in owned]
        self.fields["status"] = choice([("", "Any"), *statuses], label="Status")
        self.fields["endpoint"] = choice(
            [("", "Any"), *names],
            label="Endpoint",
            coerce=UUID,
            error_messages={"invalid_choice": "There is no such endpoint."},
        )
        self.order_fields(["q", "status", "endpoint"])


class EventSearch(Search):
    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        types = [(name, name) for name in Catalogue().names]
        self.fields["type"] = choice([("", "Any"), *types], label="Type")
        self.fields["mode"] = choice([("", "Any"), *Endpoint.Mode.choices], label="Mode")
        self.order_fields(["q", "type", "mode"])


def _with_description(endpoint: Endpoint) -> str:
    name, description = wording.endpoint_name(endpoint), Truncator(endpoint.description).chars(40)
    return f"{description}: {name}" if description else name
