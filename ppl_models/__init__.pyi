from .core.distributions import Predictive as Predictive
