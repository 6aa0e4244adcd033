"""The log of a family's predictive density as a graph, so that PyTensor can differentiate the stack.

A named family's predictive is its own law, with the variance of η moved into the dispersion.
"""

import numpy as np

from ...core.graphs import Tensor, pt
from ...families import bernoulli, beta
from ...families.base import Family, LogLink
from ...families.gamma import Gamma
from ...families.graphs import unguarded
from ...families.negative_binomial import NegativeBinomial
from ...families.skewed import SKEW_SD
from ...families.student_t import StudentT, degrees_of_freedom, squared_scale
from ...families.warped import Warped

FAR = 1e6  # stands for an open end, on the scale of η


def ends_of(family: Family, y: np.ndarray) -> np.ndarray:
    """2 × rows: what each outcome says of the response. The ends differ if it is rounded, or at a bound."""
    if not isinstance(family, Warped):
        return np.tile(family.response(y), (2, 1))
    bounds, half = family.bounds, 0.5 if family.whole else 0.0
    floor, ceiling = bounds.low + bounds.low_margin, bounds.high - bounds.high_margin
    at_floor, at_ceiling = (bounds.low <= y) & (y - half <= floor), (ceiling <= y + half) & (y <= bounds.high)
    low = family.response(np.where(at_ceiling, np.minimum(y - half, ceiling), y - half))
    high = family.response(np.where(at_floor, np.maximum(y + half, floor), y + half))
    return np.array([np.where(at_floor, -FAR, low), np.where(at_ceiling, FAR, high)])


def log_predictive(
    kind: type[Family],
    censored: bool,
    ends: Tensor,
    mean: Tensor,
    variance: Tensor,
    dispersion: Tensor,
    shape: Tensor,
) -> Tensor:
    """In each row, up to a term in the outcome alone. `censored` says whether any of the `ends` differ."""
    import pymc as pm

    y, law = ends[0], kind.dist
    if issubclass(kind, Warped):
        return _skew_t(censored, ends, mean, dispersion + variance, shape)
    if issubclass(kind, bernoulli.Bernoulli):
        chances = pt.sigmoid((2 * y[:, None] - 1) * _logits(mean, variance, bernoulli.NODES))
        return pt.log(chances @ (bernoulli.WEIGHTS / bernoulli.WEIGHTS.sum()))
    if issubclass(kind, beta.Beta):
        shares, weights = pt.sigmoid(_logits(mean, variance, beta.NODES)), beta.WEIGHTS / beta.WEIGHTS.sum()
        share = shares @ weights
        kept = (shares * (1 - shares)) @ weights / (share * (1 - share)) / (1 + dispersion)
        mean, dispersion = pt.log(share / (1 - share)), 1 / kept - 1
    elif issubclass(kind, LogLink):
        law, variance = law if issubclass(kind, Gamma) else NegativeBinomial.dist, pt.minimum(variance, 9)
        excess = (1 + dispersion if kind.has_dispersion else 1) * pt.exp(variance) - 1
        mean, dispersion = (mean + variance / 2).clip(-kind.max_eta, kind.max_eta), pt.maximum(excess, 1e-7)
    elif issubclass(kind, StudentT):
        dispersion = squared_scale(variance, dispersion, degrees_of_freedom(shape))
    else:
        dispersion += variance
    return unguarded(pm.logp(law(mean, dispersion, shape), y), mean)


def _logits(mean: Tensor, variance: Tensor, nodes: np.ndarray) -> Tensor:
    """Rows × the nodes of Gauss–Hermite quadrature."""
    return (mean[:, None] + pt.sqrt(variance + 1e-12)[:, None] * nodes).clip(-30, 30)


def _skew_t(censored: bool, ends: Tensor, mean: Tensor, squared: Tensor, shape: Tensor) -> Tensor:
    """Fernández and Steel's (1998), as in `families.skewed`."""
    df, stretch = degrees_of_freedom(shape), pt.exp(SKEW_SD * shape[1])
    log_peak = pt.gammaln((df + 1) / 2) - pt.gammaln(df / 2) - pt.log(np.pi * df) / 2
    mode = -(stretch - 1 / stretch) * 2 * df / (df - 1) * pt.exp(log_peak)
    z = (ends if censored else ends[:1]) - mean
    z = z * (stretch + 1 / stretch) / (2 * pt.sqrt(squared)) - mode
    z *= pt.switch(z < 0, stretch, 1 / stretch)
    squares = z**2 / df + 1e-12
    density = log_peak - (df + 1) / 2 * pt.log1p(squares[0]) - pt.log(squared) / 2
    if not censored:
        return density
    # Wallace's (1959) approximation of the t's tails: PyTensor differentiates the exact ones row by row.
    normal = (8 * df + 1) / (8 * df + 3) * pt.sqrt(df * pt.log1p(squares))
    tail = pt.erfc(normal / np.sqrt(2)) * pt.switch(z < 0, 1, -(stretch**2)) / (1 + stretch**2)
    mass = pt.switch((z[0] < 0) & (z[1] >= 0), 1, 0) + tail[1] - tail[0]
    return pt.switch(ends[0] < ends[1], pt.log(pt.maximum(mass, 1e-150)), density)
