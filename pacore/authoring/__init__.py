"""Tools for those who write pipelines, plugins and simulators."""
