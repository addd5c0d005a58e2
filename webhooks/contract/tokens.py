"""The JWT that an endpoint can ask for, beside the signatures that it always gets."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

ALGORITHM = "ES256"
LIFETIME_SECONDS = 300


@dataclass(frozen=True, slots=True)
class TokenSigner:
    id: str
    signs_from: datetime
    key: ec.EllipticCurvePrivateKey = field(repr=False)


@dataclass(frozen=True, slots=True)
class Bearer:
    """Makes the tokens for one endpoint.

    One key signs for every merchant, so the audience must be something that no merchant can choose.
    It is the endpoint's id and not its URL, since anyone can register someone else's URL.
    """

    issuer: str
    endpoint_id: str
    signers: Sequence[TokenSigner]  # Newest first.

    def token(self, event_id: str, body: bytes, now: float) -> str:
        begun = (signer for signer in self.signers if signer.signs_from.timestamp() <= now)
        signer = next(begun, self.signers[-1])
        digest = base64.urlsafe_b64encode(hashlib.sha256(body).digest()).rstrip(b"=").decode()
        claims = {
            "iss": self.issuer,
            "aud": self.endpoint_id,
            "iat": int(now),
            "exp": int(now) + LIFETIME_SECONDS,
            "event_id": event_id,
            "body_sha256": digest,
        }
        return jwt.encode(claims, signer.key, ALGORITHM, headers={"kid": signer.id})
