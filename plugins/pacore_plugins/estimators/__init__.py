"""Feature rows to quantities."""
