"""From a model specification and a table to model matrices."""
