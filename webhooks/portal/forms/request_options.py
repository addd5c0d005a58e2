"""The part of an endpoint's form for headers, certificates and tokens.

Saved secrets are never shown again, so what is stored stays unless it is given anew or ticked.
"""

from typing import Any

from django import forms
from django.http import QueryDict

from webhooks.contract import message
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors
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
    remove_headers = forms.MultipleChoiceField(
        label="Remove saved headers", required=False, widget=forms.CheckboxSelectMultiple
    )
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
        # Empty means "keep the saved one", so a form that comes back must not have lost it.
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )
    oauth_scope = forms.CharField(label="OAuth2 scope", required=False)
    oauth_audience = forms.CharField(label="OAuth2 audience", required=False)
    oauth_resource = forms.CharField(label="OAuth2 resource", required=False)
    oauth_credentials_in = forms.ChoiceField(
        label="Send the client's credentials",
        required=False,
        choices=[("header", "In a header, as HTTP Basic"), ("body", "In the request's body")],
    )

    def __init__(self, data: QueryDict | None, endpoint: Endpoint) -> None:
        super().__init__(data, initial={name: getattr(endpoint, name) for name in _SHOWN})
        saved = endpoint.oauth or {"credentials_in": "header"}
        self.initial.update({f"oauth_{name}": value for name, value in saved.items()})
        self.saved_headers = list(endpoint.header_names)
        if self.saved_headers:
            self.fields["headers"].help_text += " The saved ones stay, unless you give them anew."
            self.fields["remove_headers"].choices = [(name, name) for name in self.saved_headers]  # type: ignore[attr-defined]
        else:
            del self.fields["remove_headers"]
        if expires_at := endpoint.client_certificate_expires_at:
            what = f"the one that expires on {expires_at:%Y-%m-%d}"
            self.fields["client_certificate"].help_text += f" Leave it empty to keep {what}."
            self.fields["remove_client_certificate"].label = f"Remove {what}"
        else:
            del self.fields["remove_client_certificate"]

    @property
    def request_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in RequestOptions.base_fields if name in self.fields]

    def refuse(self, refusal: Refusal) -> None:
        if refusal.field.startswith("client_certificate."):
            part = refusal.field.partition(".")[2].replace("_", " ").capitalize()
            self.add_error("client_certificate", errors.sentence(part, refusal.reason))
            return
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
        if dropped := [*given["headers"], *given.get("remove_headers", ())]:
            names = {name.strip().lower() for name in dropped}
            options["headers"] = given["headers"]
            options["kept_headers"] = [n for n in self.saved_headers if n.lower() not in names]
        if given["client_certificate"] or given.get("remove_client_certificate"):
            options["client_certificate"] = given["client_certificate"] or None
        client = {name: value for name, value in given.items() if name.startswith("oauth_")}
        if client.keys() & self.changed_data:
            settings = {name.removeprefix("oauth_"): value for name, value in client.items()}
            removed = self.initial.get("oauth_token_url") and not settings["token_url"]
            if removed or any(settings[name] for name in settings if name != "credentials_in"):
                options["oauth"] = None if removed else settings
        return options
