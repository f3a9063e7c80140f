"""Estimands coded on generated data."""
