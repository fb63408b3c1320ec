"""Gradients and steps of the convex solvers."""
