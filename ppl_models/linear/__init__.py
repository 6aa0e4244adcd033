"""Models with one line for all rows."""
