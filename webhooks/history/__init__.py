"""Stored events and deliveries: looking them up, the feed, replay and retention."""
