"""A confirmation that says what will happen, and does not go ahead if that has changed since."""

from typing import Any

from django import forms

CHANGED = "Nothing has been done, because this has changed since you opened it. Check it again."


class Previewed(forms.Form):
    """Give it `initial={"summary": ...}`, worked out anew when it is posted."""

    @property
    def summary(self) -> str:
        return str(self.initial["summary"])

    @property
    def hidden(self) -> dict[str, str]:
        return {"previewed": self.summary}

    def clean(self) -> dict[str, Any]:
        if self.data.get("previewed", self.summary) != self.summary:
            raise forms.ValidationError(CHANGED)
        return self.cleaned_data
