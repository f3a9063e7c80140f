"""The results of a study as plain data, from simulation and from exact theory."""
