"""Channel data to images."""
