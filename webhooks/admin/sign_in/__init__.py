"""The pages on which staff sign in. The rules behind them are in `webhooks/staff/`."""
