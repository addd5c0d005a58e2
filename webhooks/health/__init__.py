"""Pausing and suspending an endpoint that keeps failing, and finding out that it is back."""
