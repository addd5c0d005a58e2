"""The part of an endpoint's form for headers, certificates and the JWT.

Secrets are never shown again, so an empty field keeps the stored one, and a check box removes it.
"""

from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.contract import message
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

    def __init__(self, data: QueryDict | None, endpoint: Endpoint) -> None:
        super().__init__(data, initial={name: getattr(endpoint, name) for name in _SHOWN})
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
        return options
