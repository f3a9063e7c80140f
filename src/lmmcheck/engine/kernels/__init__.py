"""Compiled loops and batched linear algebra."""
