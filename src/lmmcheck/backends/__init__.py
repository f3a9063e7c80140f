"""The engine, statsmodels, R packages and any program, behind one interface."""
