"""The terms whose scores a model adds up."""
