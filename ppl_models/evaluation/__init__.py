"""Whether models predict well, in `comparison`, and whether one can be trusted, in `checks`."""
