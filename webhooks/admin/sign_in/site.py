"""An admin site that is entered in our ways."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from webhooks.admin.sign_in import code, interrupted, own_second_factor, password, provider, steps
from webhooks.staff import kept_forms

# The only pages, with the login page, that open for someone who is not signed in.
_STEPS = (
    ("login/code/", code.view, "login_code"),
    ("login/sso/", provider.start, "login_provider"),
    ("login/sso/callback/", provider.callback, "login_callback"),
)
_OWN_PAGES = (
    ("second-factor/", own_second_factor.overview, "second_factor"),
    ("second-factor/app/", own_second_factor.set_up, "second_factor_app"),
    ("second-factor/recovery-codes/", own_second_factor.renew_recovery_codes, "recovery_codes"),
)


class SignInSite(admin.AdminSite):
    def get_urls(self) -> list[URLPattern | URLResolver]:
        def bound(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
            return sensitive_post_parameters()(partial(view, self))

        return [
            *(path(url, never_cache(bound(view)), name=name) for url, view, name in _STEPS),
            *(path(url, self.admin_view(bound(view)), name=name) for url, view, name in _OWN_PAGES),
            *super().get_urls(),
        ]

    @method_decorator([never_cache, sensitive_post_parameters()])
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return password.view(self, request)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        """Django would drop a form whose session has ended."""
        guarded = super().admin_view(view, cacheable)

        @wraps(guarded)
        def keeping_work(request: HttpRequest, *args: Any, **arguments: Any) -> Any:
            if self.has_permission(request):
                response = guarded(request, *args, **arguments)
                kept_forms.give_key(request, response)
                return response
            if request.method == "POST" and request.path != reverse("admin:logout"):
                return interrupted.keep(request)
            return guarded(request, *args, **arguments)

        return keeping_work

    def answer_old_token(self, request: HttpRequest) -> HttpResponse | None:
        """For a form whose CSRF token is refused. None unless a new login explains that."""
        if not request.path.startswith(reverse("admin:index")):
            return None
        if request.path.startswith(reverse("admin:login")):
            return steps.go_to("login", request) if request.user.is_authenticated else None
        return interrupted.keep(request) if interrupted.is_from_our_page(request) else None
