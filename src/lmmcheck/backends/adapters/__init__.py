"""One adapter for each kind of fitter."""
