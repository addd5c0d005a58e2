"""Which endpoints get an event, and in which version: their types, pinned versions and filters."""
