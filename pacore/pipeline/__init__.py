"""What a TOML file declares, checked before any scan is read."""
