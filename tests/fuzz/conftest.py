from tests.admin.conftest import log_in, support
from tests.api.conftest import fresh_rate_limits, looked_up, platform, shop

__all__ = ["fresh_rate_limits", "log_in", "looked_up", "platform", "shop", "support"]
