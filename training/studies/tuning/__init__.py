"""Searching for good settings with Optuna, and checking the best on fresh seeds."""
