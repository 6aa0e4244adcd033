"""Time and peak memory of every call and command, and ratios to peers from the same run."""
