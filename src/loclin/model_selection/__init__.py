"""Choosing held-out rows and folds, and measuring models on them."""
