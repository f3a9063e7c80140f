"""From the raw cells that a reader returns to numeric columns and factors."""
