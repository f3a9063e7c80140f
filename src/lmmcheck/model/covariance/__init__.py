"""Quantities that follow from the covariance parameters."""
