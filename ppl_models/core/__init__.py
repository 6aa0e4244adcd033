"""Tables, units, distributions, compilation, optimization and sampling. Knows no model."""
