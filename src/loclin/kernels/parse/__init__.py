"""Parsers of CSV and LIBSVM text."""
