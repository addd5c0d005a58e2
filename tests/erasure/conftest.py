from tests.api.conftest import fresh_rate_limits, looked_up, platform, shop
from tests.inbound.conftest import broker, make_sender, stripe

__all__ = ["broker", "fresh_rate_limits", "looked_up", "make_sender", "platform", "shop", "stripe"]
