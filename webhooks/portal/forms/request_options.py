"""The part of an endpoint's form for headers, certificates and tokens.

Secrets are never shown again, so an empty field keeps the stored one, and a check box removes it.
"""

from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.contract import message
from webhooks.contract.refusals import Refusal
from webhooks.models import Endpoint
from webhooks.portal.forms.base import Form

_SHOWN = ("content_type", "jwt", "trusted_root")


def _text(label: str, help_text: str) -> forms.CharField:
    # Some browsers' spelling checks send the text to a server.
    widget = forms.Textarea({"rows": 3, "spellcheck": "false", "autocomplete": "off"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class RequestOptions(Form):
    content_type = forms.ChoiceField(
        label="Content type", choices=[(each, each) for each in message.MEDIA_TYPES]
    )
    jwt = forms.BooleanField(label="Also send a signed JWT as a bearer token", required=False)
    headers = _text("Custom headers", "One on each line, as Name: value. Never shown again.")
    remove_headers = forms.BooleanField(required=False)
    client_certificate = _text(
        "Client certificate", "For mTLS: the certificate, its chain and its private key, as PEM."
    )
    remove_client_certificate = forms.BooleanField(required=False)
    trusted_root = _text("Private root", "As PEM, if no public authority certifies your server.")
    oauth_token_url = forms.CharField(
        label="OAuth2 token URL",
        required=False,
        help_text="We get a token there by client credentials. Leave it empty for no OAuth2.",
    )
    oauth_client_id = forms.CharField(label="OAuth2 client id", required=False)
    oauth_client_secret = forms.CharField(
        label="OAuth2 client secret",
        required=False,
        help_text="Never shown again. Leave it empty to keep the saved one.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    oauth_scope = forms.CharField(label="OAuth2 scope", required=False)
    oauth_audience = forms.CharField(label="OAuth2 audience", required=False)
    oauth_credentials_in = forms.ChoiceField(
        label="Send the client's credentials",
        required=False,
        choices=[("header", "In a header, as HTTP Basic"), ("body", "In the request's body")],
    )

    def __init__(self, data: QueryDict | None, endpoint: Endpoint) -> None:
        super().__init__(data, initial={name: getattr(endpoint, name) for name in _SHOWN})
        saved = endpoint.oauth or {"credentials_in": "header"}
        self.initial.update({f"oauth_{name}": value for name, value in saved.items()})
        expires_at = endpoint.client_certificate_expires_at
        kept = {
            "headers": ", ".join(endpoint.header_names),
            "client_certificate": expires_at and f"the one that expires on {expires_at:%Y-%m-%d}",
        }
        for name, what in kept.items():
            if what:
                self.fields[name].help_text += f" Leave it empty to keep {what}."
                self.fields[f"remove_{name}"].label = f"Remove {what}"
            else:
                del self.fields[f"remove_{name}"]

    @property
    def request_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in RequestOptions.base_fields if name in self.fields]

    def refuse(self, refusal: Refusal) -> None:
        name = {"oauth": "oauth.token_url"}.get(refusal.field, refusal.field)
        super().refuse(type(refusal)(refusal.reason, name.replace("oauth.", "oauth_")))

    def clean_headers(self) -> dict[str, str]:
        headers = {}
        for number, line in enumerate(self.cleaned_data["headers"].split("\n"), 1):
            name, colon, value = line.strip().partition(":")
            if name and not colon:
                raise forms.ValidationError(f"Line {number} has no colon. Write Name: value.")
            if name in headers:
                raise forms.ValidationError(f"Line {number} repeats a name.")
            if colon:
                headers[name] = value
        return headers

    def clean_client_certificate(self) -> dict[str, str]:
        pem = self.cleaned_data["client_certificate"]
        return {"certificate": pem, "private_key": pem} if pem else {}

    def clean_trusted_root(self) -> str:
        return str(self.cleaned_data["trusted_root"]).replace("\r\n", "\n")

    def options(self) -> dict[str, Any]:
        """Only what has changed, so that the audit log names nothing else."""
        given = self.cleaned_data
        options = {
            name: given[name]
            for name in _SHOWN
            if str(given[name]).strip() != str(self.initial[name]).strip()
        }
        for name in ("headers", "client_certificate"):
            if given[name] or given.get(f"remove_{name}"):
                options[name] = given[name] or None
        client = {name: value for name, value in given.items() if name.startswith("oauth_")}
        if client.keys() & self.changed_data:
            settings = {name.removeprefix("oauth_"): value for name, value in client.items()}
            removed = self.initial.get("oauth_token_url") and not settings["token_url"]
            if removed or any(settings[name] for name in settings if name != "credentials_in"):
                options["oauth"] = None if removed else settings
        return options
