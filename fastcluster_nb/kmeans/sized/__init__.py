"""Assignment that keeps every cluster's size within bounds."""
