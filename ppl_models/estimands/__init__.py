"""What a user asks of a fit: a population's means and quantiles, and what an effect varies with."""
