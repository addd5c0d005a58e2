"""When operators are told of trouble."""

from config.settings.environment import number, read

WEBHOOKS_STALL_SECONDS = read("WEBHOOKS_STALL_SECONDS", number(1), "60")
WEBHOOKS_ALERT_DEAD_LETTERS = read("WEBHOOKS_ALERT_DEAD_LETTERS", number(1), "1000")
