"""The tables of a study file that describe its data."""
