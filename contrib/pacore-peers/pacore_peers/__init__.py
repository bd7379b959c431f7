"""Other packages' methods as pacore plugins, so that they can be compared on equal terms."""
