"""Laws of the outcome given its linear predictor, and their predictive distributions."""
