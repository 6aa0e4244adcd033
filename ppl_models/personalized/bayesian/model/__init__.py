"""The fitted model, and its form in PyMC."""
