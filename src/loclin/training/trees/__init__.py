"""Gradient boosting of oblivious trees."""
