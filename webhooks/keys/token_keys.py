"""Making and opening the keys that sign JWTs."""

import secrets
from datetime import datetime
from typing import cast

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.views.decorators.debug import sensitive_variables
from jwt.algorithms import ECAlgorithm

from webhooks.contract.tokens import ALGORITHM, TokenSigner
from webhooks.keys import ring
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import TokenKey


@sensitive_variables()
def create(signs_from: datetime) -> TokenKey:
    private = ec.generate_private_key(ec.SECP256R1())
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = TokenKey(id=f"jwk_{secrets.token_hex(8)}", signs_from=signs_from)
    key.sealed = ring.seal(pem.decode(), owner(key))
    key.public = ECAlgorithm.to_jwk(private.public_key(), as_dict=True)
    key.public |= {"kid": key.id, "alg": ALGORITHM, "use": "sig"}
    key.save(force_insert=True)
    return key


def signers() -> list[TokenSigner]:
    if keys := TokenKey.objects.all():
        return [TokenSigner(key.id, key.signs_from, _open(key)) for key in keys]
    raise KeyUnavailable("there is no JWT key. Run rotate_jwt_key.")


def owner(key: TokenKey) -> str:
    return f"JWT key {key.id}"


@sensitive_variables()
def _open(key: TokenKey) -> ec.EllipticCurvePrivateKey:
    pem = ring.unseal(key.sealed, owner(key)).encode()
    return cast("ec.EllipticCurvePrivateKey", serialization.load_pem_private_key(pem, None))
