"""Nonlinear classification and regression at the cost of a linear model."""
