"""The coordinates of the covariance parameters."""
