"""From the chosen columns to points, and from those to clusters."""
