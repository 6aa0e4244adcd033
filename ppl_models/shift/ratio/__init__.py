"""The density ratio: how much likelier a row is in the target than in the source."""
