"""`fit` and `compare`, with their results."""
