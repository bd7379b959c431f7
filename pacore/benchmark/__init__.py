"""Methods compared head-to-head."""
