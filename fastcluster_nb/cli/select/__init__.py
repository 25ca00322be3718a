"""From cells to the columns and rows that are worth clustering."""
