"""Features, the Laplace posterior, forests, Newton's method and the sampler."""
