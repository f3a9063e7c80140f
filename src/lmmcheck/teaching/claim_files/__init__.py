"""Claim files, and the data and fits that they define."""
