"""What staff type to set up a provider."""

import json
from typing import Any, ClassVar, NoReturn

from django import forms

from webhooks.admin import fields
from webhooks.contract import payloads, typed_input
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.forms import errors
from webhooks.forms.editing import Editing
from webhooks.inbound import handlers, keyring, providers
from webhooks.inbound.models import LateException, Provider, Rule
from webhooks.inbound.schemes import SCHEMES

MAX_OPTIONS = 20_000
MAX_SAMPLE = 200_000
MAX_CONTROL = 2000

_CODE = {"class": "code", "spellcheck": "false", "autocomplete": "off"}


class Text(forms.CharField):
    def to_python(self, value: Any) -> str:
        try:
            return typed_input.line(value or "", "")
        except Refusal as refusal:
            raise forms.ValidationError(errors.sentence(self.label, refusal.reason)) from None


class Name(Text):
    def to_python(self, value: Any) -> str:
        return super().to_python(value).lower()


class WriteOnly(forms.Textarea):
    """A text area that is empty when its form is shown again.

    A password field would do that too, but cannot hold the lines of a PEM key.
    """

    def format_value(self, value: Any) -> None:
        return None


class Options(forms.CharField):
    widget = forms.Textarea(_CODE | {"rows": "13"})

    def prepare_value(self, value: Any) -> str:
        if isinstance(value, dict):
            return json.dumps(value, indent=2, ensure_ascii=False) if value else ""
        return str(value or "")

    def clean(self, value: Any) -> Any:
        text = typed_input.unpadded(super().clean(value)) or "{}"
        try:
            with payloads.refusing_bad_json(""):
                payloads.read(text)
                # The database can keep neither a NUL nor a fraction's exact digits.
                if "\\u0000" in text:
                    raise Invalid("holds U+0000.")
                return json.loads(text, parse_float=_refuse_fraction)
        except Refusal as refusal:
            raise forms.ValidationError(errors.sentence("Options", refusal.reason)) from None


def _refuse_fraction(digits: str) -> NoReturn:
    raise Invalid(f'holds {digits}. Give a whole number, or text such as "={digits}".')


class ProviderForm(Editing, forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Provider
        fields = (
            "name",
            "scheme",
            "tolerance_seconds",
            "retry_horizon_hours",
            "reversal_window_days",
            "event_id_path",
            "event_type_path",
            "success_status",
            "success_body",
            "acts_on_tests",
            "enabled",
        )
        field_classes: ClassVar = {
            "name": Name,
            "event_id_path": Text,
            "event_type_path": Text,
            "success_body": Text,
        }
        labels: ClassVar = {
            "tolerance_seconds": "Tolerance, in seconds",
            "retry_horizon_hours": "Retry horizon, in hours",
            "reversal_window_days": "Reversal window, in days",
        }
        help_texts: ClassVar = {
            "scheme": "How it signs. This cannot change either.",
            "event_id_path": "Where the body holds the id by which duplicates are known. "
            "Unused where the scheme has an id header.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in providers.FIXED if self.instance.pk else ():
            del self.fields[name]


class KeyForm(forms.Form):
    secret = forms.CharField(
        label="Key",
        widget=WriteOnly(_CODE | {"rows": "4"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    key_id = Text(label="Key id", help_text="As the provider's requests give it.")
    overlap_hours = forms.IntegerField(
        label="Overlap, in hours",
        initial=keyring.DEFAULT_OVERLAP_HOURS,
        help_text="How long the current key keeps verifying. "
        "After a leak give 0, which retires every earlier key at once.",
    )

    def __init__(self, provider: Provider, *args: Any) -> None:
        super().__init__(*args)
        scheme = SCHEMES[provider.scheme]
        self.fields["secret"].help_text = f"{scheme.key_hint} {self.fields['secret'].help_text}"
        if not scheme.names_keys:
            self.fields["key_id"].required = False
            self.fields["key_id"].help_text = "Optional: a name for it in the ledger."
        if not keyring.live(provider):
            del self.fields["overlap_hours"]


def _handler_choices() -> list[tuple[str, str]]:
    return [
        (name, f"{name}: {', '.join(handler.__struct_fields__)}")
        for name, handler in sorted(handlers.HANDLERS.items())
    ]


class RuleForm(Editing, forms.ModelForm):  # type: ignore[type-arg]
    handler = forms.ChoiceField(
        choices=lambda: [("", "---------"), *_handler_choices()],
        help_text="Each is listed with the options that it takes.",
    )
    options = Options(
        required=False,
        max_length=MAX_OPTIONS,
        help_text="A JSON object. In a mapping, each text is a.path, a.path | filter or =constant.",
    )
    sample = forms.CharField(
        label="An event to try it on",
        required=False,
        max_length=MAX_SAMPLE,
        widget=forms.Textarea(_CODE | {"rows": "6"}),
        help_text="The JSON of one of the provider's events. Nothing is sent, and it is not kept.",
    )

    class Meta:
        model = Rule
        fields = ("event_type", "handler", "options", "once_per")
        field_classes: ClassVar = {"event_type": Text, "once_per": Text}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.trying = self.fields["sample"].required = "try" in self.data


class ExceptionForm(forms.ModelForm):  # type: ignore[type-arg]
    compensating_control = forms.CharField(
        max_length=MAX_CONTROL,
        widget=forms.Textarea({"rows": "3"}),
        help_text="What a reviewer checks before approving, since freshness proves nothing here.",
    )
    expires_at = fields.Moment(
        "Expiry", end=True, required=True, help_text="In UTC, and within a year."
    )

    class Meta:
        model = LateException
        fields = (
            "provider",
            "event_type",
            "compensating_control",
            "risk_owner",
            "remediation_owner",
            "expires_at",
        )
        field_classes: ClassVar = {
            "event_type": Text,
            "risk_owner": Text,
            "remediation_owner": Text,
        }


class ProviderChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__(Provider.objects.all(), required=False, empty_label="Any")
