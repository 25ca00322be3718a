"""From a file to its cells, as they were written, and the names above them."""
