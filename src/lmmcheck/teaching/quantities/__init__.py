"""The quantities that a claim can refer to."""
