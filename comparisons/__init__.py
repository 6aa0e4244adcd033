"""Studies that measure ppl-models against the papers and its peers. Not installed."""
