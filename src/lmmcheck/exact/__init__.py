"""Exact standard errors, coverage and power for a design and a truth."""
