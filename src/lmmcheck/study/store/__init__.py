"""Stored replicates."""
