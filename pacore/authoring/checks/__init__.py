"""The contract of each kind of plugin, as named checks. `pacore.testing` offers them."""
