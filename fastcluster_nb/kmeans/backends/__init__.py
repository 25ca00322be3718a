"""Where the rows are: in memory, in a file or on workers."""
