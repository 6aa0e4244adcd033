"""Every estimator, with quick settings. The shared suites run over this list."""

import ppl_models as ppl

ESTIMATORS = [
    ppl.BaselineRegressor(),
    ppl.LeastSquaresRegressor(),
    ppl.BayesianLinearRegressor(draws=300),
    ppl.ImportanceWeightedRegressor(),
    ppl.ImportanceWeightedRegressor(flattening="cv"),
    ppl.RobustRegressor(),
    ppl.RobustRegressor(divergence="entropy"),
    ppl.ShiftRegressor(),
    ppl.ShiftClassifier(),
    ppl.PersonalizedRegressor(rank=1, gamma=0.1, l1=0.001, trend=1, freedom=0.3),
    ppl.PersonalizedClassifier(rank=1, gamma=0.1, l1=0.001, trend=1, freedom=0.3),
    ppl.PopulationRegressor(penalty=1),
    ppl.PopulationClassifier(),
    ppl.VaryingCoefficientRegressor(penalty=10),
    ppl.VaryingCoefficientClassifier(penalty=10),
    ppl.MixtureRegressor(n_components=2, penalty=10),
    ppl.MixtureClassifier(n_components=2, penalty=10),
    ppl.NeuralRegressor(width=4, penalty=1),
    ppl.NeuralClassifier(width=4, penalty=1),
    ppl.BayesianPersonalizedRegressor(draws=100),
    ppl.BayesianPersonalizedClassifier(draws=100),
]
