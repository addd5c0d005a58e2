"""A use case's refusal, as an error on a form."""

from django import forms

from webhooks.contract.refusals import Refusal

# Most reasons are worded to follow their field's name, and so start with one of these.
_MODAL_VERBS = ("can", "cannot", "could", "must", "would")
_SINGULAR_VERBS = (
    *("already", "belongs", "differs", "does", "expired", "has", "holds", "is", "names", "needs"),
    *("points", "refers", "repeats", "sets", "starts", "takes", "unfolds", "was"),
)


def sentence(label: object, reason: str) -> str:
    first = reason.partition(" ")[0]
    if first in _MODAL_VERBS:
        return f"{label} {reason}"
    if first in _SINGULAR_VERBS:
        return f"{'This field' if str(label).endswith('s') else label} {reason}"
    # Any other reason may start with an id, whose case must stay as it is.
    return reason if first.istitle() or not label else f"{label}: {reason}"


def add(form: forms.BaseForm, refusal: Refusal) -> None:
    """Show it beside the field that it names, or else above the form."""
    name, _, part = refusal.field.partition(".")
    if name in form.fields:
        form.add_error(name, sentence(f"“{part}”" if part else form[name].label, refusal.reason))
    else:
        form.add_error(None, standing_alone(refusal))


def standing_alone(refusal: Refusal) -> str:
    words = refusal.field.removesuffix("_id").replace("_", " ").replace(".", " ")
    return sentence(words and f"The {words}", refusal.reason)
