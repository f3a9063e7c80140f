"""A study file from the fit of pilot data."""
