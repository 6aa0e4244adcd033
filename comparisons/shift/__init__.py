"""Studies of regression under covariate shift."""
