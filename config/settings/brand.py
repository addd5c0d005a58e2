"""The platform's name on pages, emails and requests, and its dashboard around the portal."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from config.settings.environment import each, read
from config.settings.web import WEBHOOKS_PUBLIC_URL
from webhooks.contract import envelope, message, origins

# Longer than this, a name no longer fits a phone's header.
_LONGEST_NAME = 60
# Each request repeats the user agent and the source, and each stored event the source.
_LONGEST_LABEL = 200
_LOGO_SUFFIXES = (".svg", ".png", ".jpg", ".jpeg", ".webp", ".gif")
# Every web process holds the logo in memory.
_LARGEST_LOGO_BYTES = 1 << 20
# The characters that RFC 3986 allows in a URI reference, which a CloudEvents source must be.
_URI_REFERENCE = re.compile(r"([\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+", re.ASCII)


def _name(text: str) -> str:
    name = " ".join(text.split())
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise ValueError(f"it must be printable text of at most {_LONGEST_NAME} characters")
    return name


def _logo(text: str) -> str | Path:
    if not text:
        return text
    if "://" in text:
        origins.of(text)
        return text
    file = Path(text).resolve()
    if file.suffix.lower() not in _LOGO_SUFFIXES:
        raise ValueError(f"it must be an https URL, or a file named {', '.join(_LOGO_SUFFIXES)}")
    try:
        with file.open("rb") as image:
            size = len(image.read(_LARGEST_LOGO_BYTES + 1))
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None
    if not 0 < size <= _LARGEST_LOGO_BYTES:
        raise ValueError(f"{file} must hold an image of at most 1 MiB")
    return file


def _color(text: str) -> str:
    digits = text.removeprefix("#").lower()
    if text and not re.fullmatch(r"[0-9a-f]{3}|[0-9a-f]{6}", digits):
        raise ValueError("it must be three or six hex digits, such as #0a7d55")
    return digits and "#" + (digits if len(digits) == 6 else "".join(2 * each for each in digits))


def _user_agent(text: str) -> str:
    if len(text) > _LONGEST_LABEL or not (text.isascii() and text.isprintable()):
        raise ValueError(
            f"it must be one line of at most {_LONGEST_LABEL} ASCII characters, "
            "such as AcmePay-Webhooks/1.0"
        )
    return text


def _source(text: str) -> str:
    if len(text) > _LONGEST_LABEL or not _URI_REFERENCE.fullmatch(text):
        raise ValueError(
            f"it must be a URI or a path of at most {_LONGEST_LABEL} characters, with no spaces, "
            "such as https://pay.example or /payments"
        )
    return text


def _folder(text: str) -> Path | None:
    if text and not Path(text).is_dir():
        raise ValueError(f"{text} is not a folder")
    return Path(text).resolve() if text else None


def _dashboard(text: str) -> str:
    if text:
        origins.of(text)
    if re.search(r"[{}]", text.replace("{merchant_id}", "")):
        raise ValueError("its only placeholder can be {merchant_id}")
    return text


def _framing_origin(text: str) -> str:
    origin = origins.of(text)
    if urlsplit(text)[2:] not in (("", "", ""), ("/", "", "")):
        raise ValueError(f"an origin has no path, so write {origin}")
    try:
        origins.of(WEBHOOKS_PUBLIC_URL)
    except ValueError:
        raise ValueError(
            "a frame keeps only secure cookies, so WEBHOOKS_PUBLIC_URL must be https"
        ) from None
    return origin


WEBHOOKS_BRAND_NAME = read("WEBHOOKS_BRAND_NAME", _name)
WEBHOOKS_BRAND_LOGO = read("WEBHOOKS_BRAND_LOGO", _logo)
WEBHOOKS_BRAND_COLOR = read("WEBHOOKS_BRAND_COLOR", _color)
WEBHOOKS_USER_AGENT = read("WEBHOOKS_USER_AGENT", _user_agent, message.DEFAULT_USER_AGENT)
WEBHOOKS_EVENT_SOURCE = read("WEBHOOKS_EVENT_SOURCE", _source, envelope.DEFAULT_SOURCE)
WEBHOOKS_EMAIL_TEMPLATES = read("WEBHOOKS_EMAIL_TEMPLATES", _folder)
WEBHOOKS_DASHBOARD_URL = read("WEBHOOKS_DASHBOARD_URL", _dashboard)
WEBHOOKS_PORTAL_ORIGINS = read("WEBHOOKS_PORTAL_ORIGINS", each(_framing_origin))
