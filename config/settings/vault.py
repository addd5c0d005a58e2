"""Which service protects secrets, and how to reach Vault. `docs/keys.md` is the guide."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from config.settings.environment import number, one_of, read


def _address(text: str) -> str:
    url = urlsplit(text)
    if text and (url.scheme not in ("http", "https") or not url.hostname or url.port == 0):
        raise ValueError("it must be a URL such as https://vault.internal:8200")
    if url.username or url.query or url.fragment:
        raise ValueError("it must have no login or query")
    return text.rstrip("/").removesuffix("/v1")


def _path(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", text.strip("/"), re.ASCII):
        raise ValueError("it must be a path in Vault, of letters, digits, '.', '_' and '-'")
    return text.strip("/")


def _name(text: str) -> str:
    if "/" in text:
        raise ValueError("it is the key's name alone; its mount goes in WEBHOOKS_VAULT_MOUNT")
    return _path(text)


def _header(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text):
        raise ValueError("it must be ASCII, with no spaces")
    return text


def _file(text: str) -> str:
    if text and not Path(text).is_file():
        raise ValueError(f"there is no file {text}")
    return text


WEBHOOKS_KEY_SERVICE = read("WEBHOOKS_KEY_SERVICE", one_of("ring", "vault"), "ring")

VAULT_ADDR = read("VAULT_ADDR", _address)
VAULT_CACERT = read("VAULT_CACERT", _file)
VAULT_NAMESPACE = read("VAULT_NAMESPACE", _header)
VAULT_TOKEN = read("VAULT_TOKEN", _header)
VAULT_ROLE_ID = read("VAULT_ROLE_ID", str)
VAULT_SECRET_ID = read("VAULT_SECRET_ID", str)

WEBHOOKS_VAULT_KEY = read("WEBHOOKS_VAULT_KEY", _name, "merchant_wh_secret")
WEBHOOKS_VAULT_MOUNT = read("WEBHOOKS_VAULT_MOUNT", _path, "transit")
WEBHOOKS_VAULT_APPROLE_MOUNT = read("WEBHOOKS_VAULT_APPROLE_MOUNT", _path, "approle")
WEBHOOKS_VAULT_CACHE_SECONDS = read("WEBHOOKS_VAULT_CACHE_SECONDS", number(1, 86_400), "300")

if WEBHOOKS_KEY_SERVICE == "vault" and not (VAULT_ADDR and (VAULT_TOKEN or VAULT_ROLE_ID)):
    raise ImproperlyConfigured(
        "WEBHOOKS_KEY_SERVICE=vault needs VAULT_ADDR, and either VAULT_TOKEN or VAULT_ROLE_ID "
        "with VAULT_SECRET_ID."
    )
