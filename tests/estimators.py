"""Every estimator, with quick settings. The shared suites run over this list."""

import ppl_models as ppl

ESTIMATORS = [
    ppl.BaselineRegressor(),
    ppl.LeastSquaresRegressor(),
    ppl.BayesianLinearRegressor(draws=300, tune=200, chains=2),
    ppl.BayesianLinearRegressor(inference="exact", draws=300),
    ppl.ImportanceWeightedRegressor(),
    ppl.ImportanceWeightedRegressor(flattening="cv"),
    ppl.RobustRegressor(),
    ppl.RobustRegressor(divergence="entropy"),
]
