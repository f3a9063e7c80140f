"""Checks of fit records."""
