"""From files and manifests to typed data."""
