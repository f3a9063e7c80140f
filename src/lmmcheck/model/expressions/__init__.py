"""The evaluation of expressions over columns."""
