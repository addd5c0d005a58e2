"""What an event can cause. Importing a handler's module registers it."""

from webhooks.inbound.handlers import forward, publish
from webhooks.inbound.handlers.handler import HANDLERS, Arrival, Handler, build, register

__all__ = ["HANDLERS", "Arrival", "Handler", "build", "forward", "publish", "register"]
