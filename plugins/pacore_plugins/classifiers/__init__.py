"""Feature rows to labels."""
