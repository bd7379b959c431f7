"""Images to masks."""
