"""Honest scores: grouped folds, intervals and paired tests."""
