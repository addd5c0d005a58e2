"""What the service is called, and where merchants go to reach it."""

from urllib.parse import quote

from django.conf import settings
from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse

from merchants.models import PLATFORM
from webhooks.contract import origins


def title() -> str:
    name: str = settings.WEBHOOKS_BRAND_NAME or "Payment"
    return name if "webhook" in name.lower() else f"{name} Webhooks"


def dashboard_url(merchant_id: str | None) -> str:
    """Empty if none is set, or if it differs by merchant and we do not know which."""
    url: str = settings.WEBHOOKS_DASHBOARD_URL
    if merchant_id == PLATFORM or (merchant_id is None and "{merchant_id}" in url):
        return ""
    return url.replace("{merchant_id}", quote(merchant_id or "", safe=""))


def image_sources() -> str:
    """The value of `img-src` in a page's Content-Security-Policy."""
    return f"'self' {origins.of(_remote_logo())}" if _remote_logo() else "'self'"


def _remote_logo() -> str:
    """The logo's URL, if it is not a file that we serve."""
    logo = settings.WEBHOOKS_BRAND_LOGO
    return logo if isinstance(logo, str) else ""


def context(request: HttpRequest) -> dict[str, object]:
    """A context processor, which gives every page `brand`."""
    is_own = settings.WEBHOOKS_BRAND_LOGO or settings.WEBHOOKS_BRAND_COLOR
    served = reverse("brand-logo") if is_own else static("desk/icon.svg")
    return {
        "brand": {
            "name": settings.WEBHOOKS_BRAND_NAME,
            "title": title(),
            "logo": _remote_logo() or served,
            "has_color": bool(settings.WEBHOOKS_BRAND_COLOR),
        }
    }
