"""Validating and reading the fit record that a program returns."""
