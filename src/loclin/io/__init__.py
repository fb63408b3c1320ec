"""Readers that turn files and tables in memory into raw blocks."""
