"""ShiftRegressor and ShiftClassifier: stacked experts, with a term for drift."""
