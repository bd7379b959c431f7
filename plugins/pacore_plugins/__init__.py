"""The built-in methods of pacore: a folder per kind, a file per method."""
