"""Runs and fits a pipeline's steps, doing no work twice."""
