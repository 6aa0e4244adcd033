"""The posterior density of Bayesian linear regression, as one PyTensor graph for quadrature and for NUTS.

In the basis of `Diagonalized`: v ~ N(0, I), σ ~ N⁺(0, noise_prior²), projection ~ N(gain·v, σ²), and
squares ~ σ² χ²(df). The graph's size is thus free of the number of rows.
"""

from typing import Any

from ..core.graphs import Graph, Tensor, compiled, pt


def given_noise(noise: Any, gain: Any, projection: Any) -> tuple[Any, Any]:
    """The posterior mean and standard deviation of v, on a new last axis. Takes arrays or tensors."""
    variance = noise[..., None] ** 2
    total = gain**2 + variance
    return gain * projection / total, (variance / total) ** 0.5


def log_posterior(
    z: Tensor,
    log_noise: Tensor,
    gain: Tensor,
    projection: Tensor,
    squares: Tensor,
    df: Tensor,
    noise_prior: Tensor,
) -> Tensor:
    """Of log σ and of z, which is v standardized given σ, so that a small σ makes no funnel."""
    noise = pt.exp(log_noise)
    center, width = given_noise(noise, gain, projection)
    v = center + width * z
    prior = -(pt.sqr(v).sum(axis=-1) + pt.sqr(noise / noise_prior)) / 2
    residual_squares = squares + pt.sqr(projection - gain * v).sum(axis=-1)
    likelihood = -(df + projection.shape[0]) * log_noise - residual_squares / (2 * pt.sqr(noise))
    jacobian = log_noise + pt.log(width).sum(axis=-1)
    return prior + likelihood + jacobian


@compiled
def log_marginal() -> Graph:
    """Of log σ, with a row of gains for each value. z is independent of σ, so any one z gives it."""
    inputs = [pt.dvector(), pt.dmatrix(), pt.dvector(), *pt.dscalars(3)]
    return inputs, [log_posterior(0.0, *inputs)]
