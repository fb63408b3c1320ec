"""Compiled code: free functions on arrays."""
