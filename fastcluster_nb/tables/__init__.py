"""From tables of mixed columns to rows of numbers."""
