"""Why a secret cannot be sealed or opened. Their messages quote no secret, and may be logged."""


class KeyUnavailable(Exception):
    """A sealed value cannot be opened now. That is our fault, never an endpoint's."""


class Altered(KeyUnavailable):
    """Its key is at hand, and the value does not open with it."""


class VaultUnavailable(KeyUnavailable):
    """Nothing is wrong with the value: Vault is sealed, is away, or refuses us."""
