"""Local and global maximisation of the likelihood."""
