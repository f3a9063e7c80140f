"""Random and quasi-random draws."""
