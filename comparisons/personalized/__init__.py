"""Studies of the models whose coefficients differ from row to row."""
