"""Marginal means, slopes and hypotheses as weights on the coefficients."""
