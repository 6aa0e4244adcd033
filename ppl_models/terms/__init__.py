"""The parts of a linear predictor: features with a prior, groups' effects and forests."""
