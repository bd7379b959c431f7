"""Images to feature rows."""
