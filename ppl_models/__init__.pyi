from .core.distributions import Predictive as Predictive
from .linear.bayesian import BayesianLinearRegressor as BayesianLinearRegressor
from .linear.simple import BaselineRegressor as BaselineRegressor
from .linear.simple import LeastSquaresRegressor as LeastSquaresRegressor
from .shift.ratio import DensityRatio as DensityRatio
from .shift.robust import RobustRegressor as RobustRegressor
from .shift.sampling import biased_split as biased_split
from .shift.weighted import ImportanceWeightedRegressor as ImportanceWeightedRegressor
