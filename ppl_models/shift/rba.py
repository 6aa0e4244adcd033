"""The mathematics of robust bias-aware regression (Chen et al. 2016).

With r = f_source / f_target, a normal base f0 and m = M_y,x1·[x 1], the model is
f(y | x) ∝ f0(y) exp(−r (M_yy y² + 2 m y)). A base precision of 0 gives the entropy form.
"""

from typing import Any

from ..core.graphs import Tensor, pt


def moments(m: Any, m_yy: Any, r: Any, base_mean: Any, base_precision: Any) -> tuple[Any, Any]:
    """Equations 14 and 15, as a mean and a precision. Takes arrays or tensors."""
    precision = base_precision + 2 * r * m_yy
    return (base_precision * base_mean - 2 * r * m) / precision, precision


def row_loss(
    m: Tensor, m_yy: Tensor, y: Tensor, r: Tensor, base_mean: Tensor, base_precision: Tensor, divergence: str
) -> Tensor:
    """(log f0(y) − log f(y | x)) / r, convex in M, with r cancelled so that tiny ratios lose nothing."""
    _, precision = moments(m, m_yy, r, base_mean, base_precision)
    gap, pull = y - base_mean, m + m_yy * base_mean
    log_sharpening = pt.log1p(2 * r * m_yy / base_precision) if divergence == "kl" else pt.log(m_yy)
    return (m_yy * gap + 2 * pull) * gap + 2 * r * pull * pull / precision - log_sharpening / (2 * r)


def weighted_loss(
    m: Tensor,
    m_yy: Tensor,
    y: Tensor,
    r: Tensor,
    mean: Tensor,
    precision: Tensor,
    weight: Tensor,
    divergence: str,
) -> Tensor:
    return weight * row_loss(m, m_yy, y, r, mean, precision, divergence)
