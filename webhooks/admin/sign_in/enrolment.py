"""Setting up an authenticator app, at a first sign-in or later from one's own page."""

from typing import Any

import segno
from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from webhooks.staff import second_factor
from webhooks.staff.models import Authenticator

# The session's key for the authenticator that it has been shown.
_PROPOSED = "proposed_authenticator"


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=100,
        widget=forms.PasswordInput(
            {"type": "text", "autocomplete": "one-time-code", "autocapitalize": "off"}
        ),
    )


def proposal(request: HttpRequest, user: User) -> Authenticator:
    """Reloading shows the same secret. No other session is ever shown it, since that one may
    belong to someone who has only the password.
    """
    proposed = second_factor.proposals(user).filter(id=request.session.get(_PROPOSED, 0)).first()
    if proposed is None:
        proposed = second_factor.propose(user)
        request.session[_PROPOSED] = proposed.id
    return proposed


@sensitive_variables()
def context(proposed: Authenticator) -> dict[str, Any]:
    """That of `desk/sign_in/scan.html`."""
    secret = second_factor.secret_of(proposed)
    link = second_factor.link_for_apps(proposed.user, secret)
    return {
        "key": second_factor.in_fours(secret, " "),
        "app_link": link,
        "qr_code": segno.make(link).svg_data_uri(light="white", omitsize=True),
    }
