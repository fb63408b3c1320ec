"""Interactions of categories: crosses, and low-rank products."""
