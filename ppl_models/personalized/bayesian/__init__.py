"""Coefficients as sparse sums of Gaussian processes and steps, with their posterior."""
