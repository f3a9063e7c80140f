"""True values, computed from the generating model."""
