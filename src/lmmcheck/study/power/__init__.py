"""Solving for a sample size or an effect."""
