import json
from typing import ClassVar

from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone

from merchants import audit
from webhooks.admin import payloads
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.keys import token_rotation
from webhooks.models import TokenKey
from webhooks.support import wording

PERMISSION = "webhooks.add_tokenkey"


@admin.register(TokenKey, site=desk)
class JwtKeyAdmin(RecordAdmin[TokenKey]):
    section = "Administration"
    menu_order = 2
    intro = (
        "They sign the tokens of endpoints that ask for a JWT. The first is made when one does. "
        "Receivers fetch the public halves from /.well-known/jwks.json."
    )
    newest_by = "signs_from"
    list_display = ("__str__", "state", "signs_from", "expires_at")
    labels: ClassVar = {"__str__": "Key", "expires_at": "Published until"}
    logged_as = "id"
    fields = ("state", "signs_from", "expires_at", "public_key")

    def list_buttons(self, request: HttpRequest, *, empty: bool) -> dict[str, str]:
        newest = TokenKey.objects.first()
        buttons = self.buttons(request, newest) if newest else []
        return {f"{action.label}…": url for url, action in buttons}

    @Action(
        "Rotate",
        PERMISSION,
        question=f"A new key is published now, and signs in {wording.span(token_rotation.NOTICE)}. "
        "The old one stays published until its last token has expired, so no delivery fails.",
    )
    def rotate(self, actor: audit.Actor, key: TokenKey) -> Done:
        return Done(f"{token_rotation.rotate(actor)} is published.", TokenKey)

    @Action(
        "Replace after a leak",
        PERMISSION,
        question="Every key is withdrawn, and a new one signs at once. Receivers refuse our "
        "requests until they fetch it. One that refuses with 401 makes dead letters, to replay.",
        dangerous=True,
    )
    def replace(self, actor: audit.Actor, key: TokenKey) -> Done:
        return Done(f"{token_rotation.rotate(actor, leaked=True)} is the only key now.", TokenKey)

    def state(self, key: TokenKey) -> str:
        started = TokenKey.objects.filter(signs_from__lte=timezone.now())
        if key == started.first():
            return wording.badge("Signing", "good")
        return wording.badge("Replaced") if key in started else wording.badge("Next", "busy")

    def public_key(self, key: TokenKey) -> str:
        return payloads.indented(json.dumps(key.public))
