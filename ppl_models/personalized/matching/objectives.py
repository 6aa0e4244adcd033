"""The objectives of the personalized model and its baselines. `x` ends in a column of ones."""

import pytensor.sparse
import pytensor.tensor as pt

from ...core.graphs import Tensor, softplus

SMOOTHING = 0.01  # rounds the corners of norms at zero, in standard deviations of the outcome
INTERCEPT_SD = 30.0  # a prior that only keeps the intercept finite when the rows hold a single class


def row_loss(linear: Tensor, y: Tensor, binary: bool) -> Tensor:
    """Each row's negative log likelihood, logistic or Gaussian, up to a constant."""
    return softplus(linear) - y * linear if binary else pt.sqr(y - linear) / 2


def personalized(
    *,
    center: Tensor,  # terms
    departures: Tensor,  # sites × rank
    directions: Tensor,  # rank × terms
    unit: Tensor,
    stretch: Tensor,  # parts of the metric
    x: Tensor,
    y: Tensor,
    site: Tensor,  # rows × sites, sparse: rows with the same covariates share a site
    pairs: Tensor,  # pairs × sites, sparse: +1 and −1 at a pair's two sites
    gaps: Tensor,  # pairs × parts, already times the starting weights
    trend: Tensor,  # sites × rank
    prior_sd: Tensor,
    freedom: Tensor,
    l1: Tensor,
    gamma: Tensor,
    upsilon: Tensor,
    binary: bool,
) -> Tensor:
    """Lengerich, Aragam and Xing (2019), with Z centred on a trend. docs/personalized.md has the equation."""
    Z = trend + freedom * departures
    # Q can shrink, as the L1 penalty may ask, but cannot grow to escape the penalties on Z.
    Q = directions / pt.sqrt(pt.maximum(_row_sums(pt.sqr(directions)), 1))[:, None]
    theta = center + pytensor.sparse.structured_dot(site, Z) @ Q
    rho = gaps @ (unit * pt.abs(stretch))
    apart = pt.sqrt(_row_sums(pt.sqr(pytensor.sparse.structured_dot(pairs, Z))) + SMOOTHING**2)
    return (
        row_loss(_row_sums(x * theta), y, binary).sum()
        + l1 * (pt.sqrt(pt.sqr(theta[:, :-1]) + SMOOTHING**2) - SMOOTHING).sum()
        + gamma * _half_square(rho - apart)
        + upsilon * _half_square(stretch - 1)
        + _half_square(departures)
        + _half_square(center / prior_sd)
    )


def varying(
    *, center: Tensor, slopes: Tensor, x: Tensor, x_varying: Tensor, features: Tensor, y: Tensor, binary: bool
) -> Tensor:
    """Coefficients that are linear in `features`. The columns are scaled so that every prior is N(0, 1)."""
    linear = x @ center + _row_sums((features @ slopes) * x_varying)
    return row_loss(linear, y, binary).sum() + _half_square(center) + _half_square(slopes)


def mixture(
    *,
    center: Tensor,
    offsets: Tensor,  # terms × components
    gates: Tensor,  # (covariate terms + 1) × components
    log_noise: Tensor,
    x: Tensor,
    u: Tensor,
    y: Tensor,
    prior_sd: Tensor,
    penalty: Tensor,
    binary: bool,
) -> Tensor:
    """Regressions that share one noise level, mixed in proportions softmax(u · gates)."""
    losses = row_loss(x @ (center[:, None] + offsets), y[:, None], binary)
    # One imagined row with a residual of 0.1 keeps the noise from collapsing on a perfect fit.
    noise_prior = log_noise + 0.005 * pt.exp(-2 * log_noise)
    if not binary:
        losses = losses * pt.exp(-2 * log_noise) + log_noise
    likelihood = (_log_sum_exp(u @ gates - losses) - _log_sum_exp(u @ gates)).sum()
    priors = penalty * (_half_square(offsets) + _half_square(gates) / 10) + _half_square(center / prior_sd)
    return priors + noise_prior - likelihood


def network(inputs: Tensor, first: Tensor, second: Tensor, last: Tensor, direct: Tensor) -> Tensor:
    """Two hidden layers beside a linear term. `inputs` ends in ones, and `second` in a row of biases."""
    return pt.tanh(pt.tanh(inputs @ first) @ second[:-1] + second[-1]) @ last + inputs @ direct


def neural(
    *, bias: Tensor, inputs: Tensor, y: Tensor, penalty: Tensor, binary: bool, **layers: Tensor
) -> Tensor:
    loss = row_loss(bias + network(inputs, **layers), y, binary).sum()
    decay = sum(_half_square(weights) for weights in layers.values())
    return loss + penalty * decay + _half_square(bias / INTERCEPT_SD)


def _half_square(values: Tensor) -> Tensor:
    return pt.sqr(values).sum() / 2


def _row_sums(matrix: Tensor) -> Tensor:
    # NumPy sums along short rows several times slower than it multiplies by ones.
    return matrix @ pt.ones(matrix.shape[1:])


def _log_sum_exp(matrix: Tensor) -> Tensor:
    largest = pytensor.gradient.disconnected_grad(matrix.max(axis=1))
    return largest + pt.log(_row_sums(pt.exp(matrix - largest[:, None])))
