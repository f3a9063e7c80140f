"""The correlation structures of residuals, and their registry."""
