"""The attribute that tells an endpoint with `children` whose event it has been sent.

It is added as each request is made, so an event's body is stored once for all of its endpoints.
"""

import msgspec


def added_to(body: bytes, merchant_id: str) -> bytes:
    """It comes second, because receivers expect every body to start with the event's id."""
    end_of_id, named = body.index(b","), msgspec.json.encode(merchant_id)
    return b'%b,"merchantid":%b%b' % (body[:end_of_id], named, body[end_of_id:])
