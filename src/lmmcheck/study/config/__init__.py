"""Loading a study file."""
