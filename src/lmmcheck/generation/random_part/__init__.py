"""The random terms and the residual of [truth]."""
