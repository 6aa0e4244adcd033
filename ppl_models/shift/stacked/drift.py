"""The prior of the drift δ(x), by which the relation may differ where the source has no rows.

It is a spike and a slab (Mitchell and Beauchamp 1988). A wider normal would cost every row its sharpness.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from ...families.base import Family
from ...families.skewed import SKEW_SD
from ...families.warped import Warped
from ...inference import held_out
from ...inference.laplace import Laplace
from .moments import Moments

# No part of the source can show these, so they were fitted to the shifts in comparisons/shift.
ODDS, HALF_RATIO, SIZE = 4.5, 7.0, 1.4
NOVEL_ODDS, NOVEL_SIZE = 0.5, 1.5
REGIONAL_ROWS = 2_000
GAP_PER_STRETCH = 2 * np.sqrt(2 / np.pi) - np.sqrt(np.pi / 2)  # a two-piece normal's mean less its median


@dataclass(frozen=True)
class Drift:
    """δ(x) is 0, or with the chance π(x) has a variance of `size` and more.

    Attributes
    ----------
    error : of held-out rows, on the link's scale.
    shift : the total variation distance between source and target.
    """

    error: float
    size: float
    shift: float

    @classmethod
    def of(cls, error: float, regional_error: float, spread: float, shift: float) -> Drift:
        """A region is no easier to predict than a row, and no harder than with a constant."""
        return cls(error, SIZE * error * float(np.clip(regional_error, error, spread)), shift)

    def slab(self, moments: Moments, labels: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of a drift that none of the target's `labels` has shown, and its variance."""
        outside = special.expit(moments.log_weight - np.log(HALF_RATIO))
        unknown = ODDS * self.shift * outside * moments.process_variance + NOVEL_ODDS * moments.novelty
        odds = unknown / self.error**2 / (1 + labels)  # as in Laplace's rule of succession
        return odds / (1 + odds), self.size + NOVEL_SIZE * moments.novelty

    def slab_family(self, family: Family) -> Family:
        """The noise's own shape says nothing of a drift's, so the prior's holds.

        A warp stretches one tail, so a symmetric drift could keep the mean only by moving the median. This
        skew keeps both, to first order.
        """
        if not isinstance(family, Warped):
            return family
        warp = family.warp
        gap = 0.0 if warp.is_straight else warp.sign * warp.scale * self.size / 2  # as in a lognormal
        log_stretch = -gap / np.sqrt(self.size + self.error**2) / GAP_PER_STRETCH
        return family.with_shape([0, np.clip(log_stretch / SKEW_SD, -4, 4)])


def regional_error(fit: Laplace) -> float:
    """A process's error in each half of the source, given the other: blocked cross-validation.

    The halves lie along the first principal component of its coordinates, and keep each group whole.
    """
    if len(fit.data) > REGIONAL_ROWS:
        rows = slice(REGIONAL_ROWS)
        arrays = {name: each for name, each in vars(fit.data).items() if isinstance(each, np.ndarray)}
        first: Any = {name: each[..., rows] for name, each in arrays.items()}
        data = replace(fit.data, inputs=fit.data.inputs[rows], **first)
        fit = fit.refit(0, data=data, fitted=fit.fitted[:, rows])
    u, group = fit.data.inputs.u - fit.data.inputs.u.mean(axis=0), fit.data.group
    position = u @ np.linalg.eigh(u.T @ u)[1][:, -1]
    half = (position if group is None else np.bincount(group, position)[group]) > 0
    errors = fit.working.outcome - fit.working.whitened(held_out.by_fold(fit, half)[0][None])
    return float(np.sqrt(np.square(errors).sum() / fit.working.information.sum()))
