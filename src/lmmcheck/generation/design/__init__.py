"""The rows and columns of a design."""
