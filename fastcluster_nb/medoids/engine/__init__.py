"""FasterPAM in linear memory, and its use on samples."""
