"""Tying a database to one public URL, so that a copy of it cannot pass for the original."""
