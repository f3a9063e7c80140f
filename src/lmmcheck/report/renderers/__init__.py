"""A document or a table as text in each output format."""
