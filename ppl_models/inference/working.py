"""Fisher scoring's working regression: one row of unit noise for each row and linear predictor.

For a normal likelihood that regression is exact.
"""

from dataclasses import dataclass

import numpy as np

from ..families.base import Family
from ..terms import group_effects
from ..terms.expansion import Expansion
from ..terms.features import Inputs


@dataclass(frozen=True, eq=False)
class Observed:
    """The rows, as a likelihood reads them.

    Attributes
    ----------
    weight : the power of each row's likelihood.
    offset : a known addition to the linear predictor, outputs × rows.
    group : codes from 0, for random intercepts.
    leftover : the variance of each row's linear predictor that no weight carries, as with gaps.
    variance : outputs × rows. If given, the likelihood is averaged over linear predictors with this variance.
    """

    inputs: Inputs
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    dispersion: np.ndarray
    group: np.ndarray | None = None
    leftover: np.ndarray | float = 0.0
    variance: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Working:
    """`root`, outputs × outputs × rows, is a root of each row's information. `outcome` is outputs × rows."""

    root: np.ndarray
    outcome: np.ndarray

    @classmethod
    def about(cls, fitted: np.ndarray, family: Family, data: Observed) -> Working:
        """Where the linear predictor, less its offset, is `fitted`."""
        score, root = _derivatives(data.offset + fitted, family, data)
        if len(root) == 1:
            residual = score / root[0]
        else:
            residual = np.linalg.solve(root.transpose(2, 0, 1), score.T[..., None])[..., 0].T
        scale = np.sqrt(data.weight / (1 + data.leftover * np.square(root).sum(axis=(0, 1))))
        return cls(root * scale, (cls(root, score).whitened(fitted) + residual) * scale)

    def __getitem__(self, rows: slice) -> Working:
        return Working(self.root[..., rows], self.outcome[:, rows])

    @property
    def information(self) -> np.ndarray:
        """Outputs × rows: about each linear predictor alone."""
        return np.square(self.root).sum(axis=1)

    def columns(self, x: np.ndarray) -> np.ndarray:
        """Working rows × terms: the design of the constant coefficients."""
        return (self.root[:, None] * x.T[:, None]).reshape(len(self.root) * x.shape[1], -1).T

    def whitened(self, eta: np.ndarray) -> np.ndarray:
        return np.einsum("kli,ki->li", self.root, eta)


def fletcher_factor(fitted: np.ndarray, family: Family, data: Observed) -> float:
    """By which a few events where hardly any were expected inflate Pearson's statistic (Fletcher 2012)."""
    skews = family.skew_scores(data.y, data.offset[0] + fitted[0], data.dispersion)
    return 1 + max(float(np.average(skews, weights=data.weight)), 0)


def _derivatives(eta: np.ndarray, family: Family, data: Observed) -> tuple[np.ndarray, np.ndarray]:
    """Averaged by the unscented rule, which for one output is Gauss and Hermite's of three points."""
    score, root = family.derivatives(data.y, eta, data.dispersion)
    if data.variance is None:
        return score, root
    steps = np.sqrt(3 * len(eta) * data.variance) * np.eye(len(eta))[..., None]
    around = [family.derivatives(data.y, eta + step, data.dispersion) for step in (*steps, *-steps)]
    scores, roots = (np.array(each) for each in zip((score, root), *around, strict=True))
    shares = np.append(2 / 3, np.full(len(around), 1 / 3 / len(around)))
    information = np.einsum("s,skli,smli->ikm", shares, roots, roots)
    root = np.sqrt(information) if len(eta) == 1 else np.linalg.cholesky(information)
    return np.tensordot(shares, scores, 1), root.transpose(1, 2, 0)


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The working regression's cross products, with the outcome as the last column.

    With groups, `sums` is the effects' design times that matrix, and `among` is their own information.
    """

    gram: np.ndarray
    sums: np.ndarray | None
    among: np.ndarray | None

    @classmethod
    def of(cls, expansion: Expansion, working: Working, data: Observed) -> NormalEquations:
        size, group = expansion.size, data.group
        groups = 0 if group is None else int(group.max()) + 1
        gram, sums = np.zeros((size + 1, size + 1)), np.zeros((groups * expansion.outputs, size + 1))
        for rows, block in data.inputs.blocks():
            design = expansion.design(block, working[rows].columns(block.x))
            outcome = working.outcome[:, rows].ravel()
            gram[:-1, :-1] += design.T @ design
            gram[-1] += np.append(outcome @ design, outcome @ outcome)
            if group is not None:
                indicators = group_effects.indicators(group[rows], groups, working.root[..., rows])
                sums += indicators @ np.column_stack([design, outcome])
        gram[:, -1] = gram[-1]
        if group is None:
            return cls(gram, None, None)
        return cls(gram, sums, group_effects.information(group, groups, working.root))
