"""Reading events from the table `webhook_outbox` in publishers' own databases."""
