"""Models for target rows that differ from the training rows."""
