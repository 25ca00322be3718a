"""From what users pass to what the algorithms take."""
