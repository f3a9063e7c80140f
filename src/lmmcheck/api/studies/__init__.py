"""The public functions of Monte Carlo studies, with their results."""
