"""A confirmation that says what will happen, and does not go ahead if that has changed since."""

from typing import Any

from django import forms

CHANGED = "Nothing has been done, because this has changed since you opened it. Check it again."


class Previewed(forms.Form):
    """Give it `initial={"summary": ...}`, worked out anew when it is posted.

    A `detail` beside it is not shown, but must not have changed either.
    """

    @property
    def summary(self) -> str:
        return str(self.initial["summary"])

    @property
    def hidden(self) -> dict[str, str]:
        return {"previewed": f"{self.summary}{self.initial.get('detail', '')}"}

    def clean(self) -> dict[str, Any]:
        now = self.hidden["previewed"]
        if self.data.get("previewed", now) != now:
            raise forms.ValidationError(CHANGED)
        return self.cleaned_data
