"""Where a merchant's notices go."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict

from merchants.models import Merchant
from webhooks.messaging import notice_addresses
from webhooks.portal.forms.actions import NoticesForm
from webhooks.portal.views.base import Page


class Notices(Page):
    section = "notices"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show("notices", form=_form(self.visit.merchant))

    @transaction.atomic
    def post(self, request: HttpRequest) -> HttpResponse:
        merchant = Merchant.objects.select_for_update(no_key=True).get(id=self.merchant_id)
        form = _form(merchant, request.POST)
        if form.is_valid():
            with form.showing_refusals():
                notice_addresses.save(self.actor, merchant, form.cleaned_data["addresses"])
                messages.success(request, "Saved.")
                return self.redirect("notices")
        return self.show("notices", 400, form=form)


def _form(merchant: Merchant, data: QueryDict | None = None) -> NoticesForm:
    return NoticesForm(data, initial={"addresses": "\n".join(merchant.notice_addresses)})
