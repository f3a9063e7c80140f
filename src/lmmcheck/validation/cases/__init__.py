"""Generating, transforming, shrinking and storing cases."""
