"""For a `JSONField` whose fractions keep their digits, so that 10.50 does not come back as 10.5."""

import json
from decimal import Decimal

from webhooks.contract import payloads


class Encoder(json.JSONEncoder):
    def encode(self, o: object) -> str:
        return payloads.spell(o)


class Decoder(json.JSONDecoder):
    def __init__(self) -> None:
        super().__init__(parse_float=Decimal)
