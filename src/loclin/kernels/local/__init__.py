"""Scoring and training the local models."""
