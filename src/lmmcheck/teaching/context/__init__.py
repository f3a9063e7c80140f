"""The cached data, fits and studies of a claim file, and the lookup of quantities in them."""
