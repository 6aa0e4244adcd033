"""The class behind each tag of a saved model. An estimator's tag is its public name.

Classes may move freely. Tags and the names of fields are the format: to change one, raise FORMAT_VERSION
and upgrade the earlier records.
"""

CLASSES = {
    "format 2 fields": "storage.format2.base.Fields",
    "format 2 BayesianPersonalizedClassifier": "storage.format2.personalized.BayesianPersonalizedClassifier",
    "format 2 BayesianPersonalizedRegressor": "storage.format2.personalized.BayesianPersonalizedRegressor",
    "format 2 ShiftRegressor": "storage.format2.shift.ShiftRegressor",
    "column": "data.columns.Column",
    "design": "data.design.Design",
    "groups": "data.groups.Groups",
    "table": "data.tables.Table",
    "draws": "learners.posterior.Posterior",
    "forest": "learners.forest.Forest",
    "line": "linear.line.Line",
    "distance matching": "personalized.matching.Matching",
    "mixture of lines": "personalized.mixture.Components",
    "pivot trees": "personalized.neighbours.Forest",
    "network": "personalized.network.Network",
    "held-out spread": "personalized.spread.Spread",
    "trend": "personalized.trend.Trend",
    "linear coefficients": "personalized.varying.LinearCoefficients",
    "classifier score": "shift.crossfit.ClassifierScore",
    "cross-fitted score": "shift.crossfit.CrossFitted",
    "kernel score": "shift.crossfit.KernelScore",
    "level effects": "shift.levels.LevelEffects",
    "recoding": "shift.recoding.Recoding",
    "stepwise log weight": "shift.stepwise.StepwiseLogWeight",
    "curve term": "shift.terms.Curve",
    "fences": "shift.terms.Fences",
    "product terms": "shift.terms.Products",
    "linear log weight": "shift.logistic.LinearLogWeight",
    "quadratic log weight": "shift.logistic.QuadraticLogWeight",
}
