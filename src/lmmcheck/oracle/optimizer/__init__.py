"""The oracle's search for the maximum of the likelihood."""
