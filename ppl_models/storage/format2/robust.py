"""RBA as formats 1 and 2 saved it when its base was a regressor: with no line."""

from ...shift import robust
from .base import Earlier


class RobustRegressor(Earlier, robust.RobustRegressor):
    _unanswered = ("summary", "coefficients_", "coef_", "intercept_")
