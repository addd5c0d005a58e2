"""What a merchant needs to write a receiver."""

from dataclasses import dataclass
from importlib.resources import files

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from webhooks.catalogue import listing
from webhooks.portal.views.base import OpenPage, Page


@dataclass(frozen=True)
class Snippet:
    name: str
    language: str
    note: str

    @property
    def code(self) -> str:
        # The SDKs bear our name, so under the platform's name a snippet does without them.
        folder = "snippets/standalone" if settings.WEBHOOKS_BRAND_NAME else "snippets"
        return (files("webhooks.portal") / folder / f"{self.name}.txt").read_text()


SNIPPETS = {
    "Python": Snippet("python", "python", "A Django view. In Flask, pass request.get_data()."),
    "Node.js": Snippet("node", "javascript", "In Express, read the body with express.raw()."),
    "Go": Snippet("go", "go", "event.Data is raw JSON, for a struct of your own."),
    "Java": Snippet("java", "java", "Parse the verified body with your own JSON library."),
}


class Catalogue(Page):
    section = "catalogue"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show("catalogue", types=listing.types())


class Signatures(OpenPage):
    """It needs no session, since a frame opens it in a new tab, which has none."""

    section = "signatures"

    def get(self, request: HttpRequest) -> HttpResponse:
        asked = request.GET.get("language")
        chosen = next((each for each in SNIPPETS.values() if each.name == asked), None)
        return self.show("signatures", snippets=SNIPPETS, chosen=chosen or SNIPPETS["Python"])
