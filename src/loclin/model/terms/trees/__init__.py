"""Oblivious trees as a term."""
