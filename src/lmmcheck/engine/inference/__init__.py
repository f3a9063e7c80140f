"""Tests, intervals and predictions at the optimum."""
