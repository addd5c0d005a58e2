"""A use case's refusal, as an error on a form."""

from django import forms
from django.utils.text import capfirst

from webhooks.contract.refusals import Refusal

# A reason is either a whole sentence, or follows its field's name and starts with one of these.
VERBS = (
    *("already", "belongs", "can", "cannot", "could", "differs", "does", "expired", "has"),
    *("holds", "is", "may", "must", "names", "need", "needs", "points", "refers", "repeats"),
    *("runs", "says", "sends", "sets", "starts", "takes", "unfolds", "was", "would"),
)


def sentence(label: object, reason: str) -> str:
    """In quotes, any label can be a sentence's subject, even "From" or "Also send a JWT"."""
    if reason.partition(" ")[0] in VERBS:
        return f"“{label}” {reason}" if label else f"It {reason}"
    # Any other reason may start with an id, whose case must stay as it is.
    return reason if reason[:1].isupper() or not label else f"{label}: {reason}"


def add(form: forms.BaseForm, refusal: Refusal) -> None:
    """Show it beside the field that it names, or above the form if that field is not shown."""
    name, _, part = refusal.field.partition(".")
    if name in form.fields and not form[name].is_hidden:
        form.add_error(name, sentence(part or form[name].label, refusal.reason))
    else:
        form.add_error(None, standing_alone(refusal))


def standing_alone(refusal: Refusal) -> str:
    words = refusal.field.removesuffix("_id").replace("_", " ")
    return sentence(capfirst(words), refusal.reason)
