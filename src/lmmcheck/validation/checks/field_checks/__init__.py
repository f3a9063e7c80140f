"""One check for each group of fields of a fit record."""
