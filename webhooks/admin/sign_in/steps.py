"""What the steps of signing in share."""

from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.http import HttpRequest, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme


def next_url(request: HttpRequest) -> str:
    """Where to go once signed in. It is never another site."""
    wanted = request.POST.get(REDIRECT_FIELD_NAME) or request.GET.get(REDIRECT_FIELD_NAME, "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted.isprintable() else reverse("admin:index")


def url_of(step: str, then: str) -> str:
    return reverse(f"admin:{step}", query={REDIRECT_FIELD_NAME: then})


def go_to(step: str, request: HttpRequest) -> HttpResponseRedirect:
    return HttpResponseRedirect(url_of(step, next_url(request)))


def page(
    site: AdminSite, request: HttpRequest, name: str, status: int = 200, **context: Any
) -> TemplateResponse:
    shared = site.each_context(request) | {"login_url": url_of("login", next_url(request))}
    return TemplateResponse(request, f"desk/sign_in/{name}.html", shared | context, status=status)
