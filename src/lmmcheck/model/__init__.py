"""Tables, formulas, expressions and contrasts, coded as arrays for the fitters."""
