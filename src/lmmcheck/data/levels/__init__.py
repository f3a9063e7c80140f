"""The labels of factor levels: their spelling, their order in time, and likely mistakes."""
