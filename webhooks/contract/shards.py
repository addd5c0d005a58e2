"""The groups of endpoints that dispatchers share out among themselves."""

from collections.abc import Collection
from uuid import UUID

# It bounds the number of dispatchers that can have work.
SHARDS = 64


def of(endpoint_id: UUID | str) -> int:
    """The first byte of an endpoint's id decides its shard."""
    return int(str(endpoint_id)[:2], 16) % SHARDS


def prefixes(shards: Collection[int]) -> str:
    """The first two digits of these shards' ids, with commas between, for a statement to search."""
    return ",".join(f"{byte:02x}" for byte in range(256) if byte % SHARDS in shards)
