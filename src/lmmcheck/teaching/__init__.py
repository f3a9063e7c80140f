"""From claim files to verdicts."""
