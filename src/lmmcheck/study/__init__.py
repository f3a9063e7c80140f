"""From replicates to estimates to performance measures."""
