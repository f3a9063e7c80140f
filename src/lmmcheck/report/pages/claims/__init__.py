"""The report on claims."""
