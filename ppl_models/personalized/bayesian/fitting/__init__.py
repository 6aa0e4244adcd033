"""From rows to a fitted model. `training.train` has the steps."""
