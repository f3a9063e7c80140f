"""One document for each kind of result."""
