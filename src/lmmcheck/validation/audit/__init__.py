"""Checks of a fit of the user's own data."""
