"""From model matrices to the blocks that the likelihood reads."""
