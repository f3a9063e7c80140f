"""The verdict on each check of a claim."""
