"""Sending signed requests through libcurl. Nothing here uses the database."""
