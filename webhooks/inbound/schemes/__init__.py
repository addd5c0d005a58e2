"""How providers sign. These are pure rules, with no Django and no clock."""

from webhooks.inbound.schemes.http_signatures import HttpEd25519, HttpHmac
from webhooks.inbound.schemes.scheme import Incoming, Scheme, Signature, SignatureHeaders
from webhooks.inbound.schemes.standard import StandardWebhooks
from webhooks.inbound.schemes.timestamped import PaymentWebhooks, Stripe

__all__ = ["SCHEMES", "Incoming", "Scheme", "Signature", "SignatureHeaders"]

SCHEMES: dict[str, Scheme] = {
    "payment-webhooks": PaymentWebhooks(),
    "standard-webhooks": StandardWebhooks(),
    "stripe": Stripe(),
    "rfc9421-hmac": HttpHmac(),
    "rfc9421-ed25519": HttpEd25519(),
}
