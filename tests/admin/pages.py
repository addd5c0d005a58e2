"""Reading and pressing admin pages as a member of staff does, without a browser."""

import html
import re
from dataclasses import dataclass
from html.parser import HTMLParser

from django.db.models import Model
from django.test import Client
from django.utils.html import strip_tags

from merchants.models import AuditEntry
from webhooks.admin.display import list_url, url_of

PRIVATE_DATA = "card-holder-jane"
PRIVATE_RESPONSE = "stack-trace-of-their-app"


def order(order_id):
    return {
        "payment_id": f"pay_{order_id}",
        "amount": 4999,
        "currency": "EUR",
        "order_id": order_id,
        "metadata": {"note": PRIVATE_DATA},
    }


def last_change():
    entry = AuditEntry.objects.latest("id")
    return entry.actor, entry.action, entry.target


class _Fields(HTMLParser):
    """What a browser would post for the last form of a page."""

    def __init__(self, html):
        super().__init__()
        self.values, self.open = {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.values = {}
        elif tag == "input" and given.get("type") in ("checkbox", "radio"):
            if "checked" in given:
                self.values.setdefault(given["name"], []).append(given.get("value", "on"))
        elif tag == "input" and "name" in given and given.get("type") != "submit":
            self.values[given["name"]] = given.get("value", "")
        elif tag in ("select", "textarea"):
            self.open = tag, given["name"], "multiple" in given
        elif tag == "option" and self.open:
            _, name, multiple = self.open
            if "selected" in given or not (multiple or name in self.values):
                self.values[name] = given["value"]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


class Page:
    def __init__(self, response):
        self.response, self.status = response, response.status_code
        self.path = response.request["PATH_INFO"]
        self.html = response.content.decode()
        self.text = " ".join(html.unescape(strip_tags(self.html.replace("><", "> <"))).split())

    def __contains__(self, text):
        return text in self.text

    def __repr__(self):
        return f"<{self.status} {self.path}: {self.text}>"

    def links(self, containing=""):
        found = map(html.unescape, re.findall(r'<a [^>]*href="([^"#]+)"', self.html))
        return [url for url in found if containing in url]

    @property
    def fields(self):
        return _Fields(self.html).values

    def shown(self):
        """The page after a press on its Show button, if it has one."""
        form = re.search(r'action="([^"]+/show/)', self.html)
        return Page(self.response.client.post(form[1])) if form else self

    def submit(self, **typed):
        """Send its form as a browser would. None unticks a box."""
        form = {name: v for name, v in (self.fields | typed).items() if v is not None}
        url = self.response.wsgi_request.get_full_path()
        return Page(self.response.client.post(url, form, follow=True))

    def hidden(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.html)[1])


@dataclass
class Staff:
    client: Client

    def open(self, where, **query):
        """A URL, a record's page, or a model's list."""
        if not isinstance(where, str):
            where = url_of(where) if isinstance(where, Model) else list_url(where)
        return Page(self.client.get(where, query or None, follow=True))

    def post(self, url, /, **form):
        return Page(self.client.post(url, form, follow=True))

    def press(self, record, action, **form):
        return self.post(url_of(record, action), **form)

    def search(self, pasted):
        return self.post("/admin/search/", q=pasted)

    def replay_all(self, model, query=""):
        """Return the confirmation, and the page that confirming it leads to."""
        url = f"{list_url(model)}replay/?{query}"
        question = self.open(url)
        return question, self.post(url, counted_at=question.hidden("counted_at"))
