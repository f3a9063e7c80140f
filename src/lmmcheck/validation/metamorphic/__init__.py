"""Metamorphic relations: what theory says about the fit of a transformed case."""
