"""Where a merchant's notices go."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webhooks.messaging import notice_addresses
from webhooks.portal.forms.actions import NoticesForm
from webhooks.portal.views.base import Page


class Notices(Page):
    section = "notices"

    def get(self, request: HttpRequest) -> HttpResponse:
        saved = "\n".join(self.visit.merchant.notice_addresses)
        return self.show("notices", form=NoticesForm(initial={"addresses": saved}))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = NoticesForm(request.POST)
        if form.is_valid():
            with form.showing_refusals():
                notice_addresses.save(
                    self.actor, self.visit.merchant, form.cleaned_data["addresses"]
                )
                messages.success(request, "Saved.")
                return redirect("portal:notices")
        return self.show("notices", 400, form=form)
