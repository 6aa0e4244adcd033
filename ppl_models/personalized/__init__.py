"""Models whose coefficients differ from row to row."""
