"""Reading and pressing portal pages as a merchant does, without a browser."""

from dataclasses import dataclass

from django.test import Client
from django.urls import reverse

from merchants import audit
from tests.admin.pages import Page
from webhooks.portal import visits

ENTER = "/portal/enter/"
ENDPOINT_FORM = {"events": ["*"], "rate_limit": "500", "content_type": "application/json"}


@dataclass
class Visitor:
    client: Client

    @classmethod
    def of(cls, merchant, **client_options):
        visitor = cls(Client(**client_options))
        visitor.client.cookies["portal_session"] = visits.enter(link_for(merchant)).session
        return visitor

    def open(self, name, *records, **query):
        return Page(self.client.get(url_of(name, *records), query or None, follow=True))

    def post(self, name, /, *records, **form):
        return Page(self.client.post(url_of(name, *records), form, follow=True))


def link_for(merchant):
    return visits.invite(audit.SYSTEM, merchant).url


def url_of(name, *records):
    if name.startswith("/"):
        return name
    return reverse(f"portal:{name}", args=[record.id for record in records])
