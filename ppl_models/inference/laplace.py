"""The weights' normal posterior under any family, with the prior variances at their marginal mode.

Fisher scoring turns each likelihood into a regression on working rows with unit noise, one for each row and
linear predictor. For a normal likelihood that regression is exact.
"""

import copy
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg, sparse

from ..families.base import Family
from ..terms import group_effects
from ..terms.expansion import Expansion, Part
from ..terms.features import Inputs, Step
from ..terms.group_effects import GroupEffects

MIN_VARIANCE = 1e-8
MIN_NOISE = 1e-12  # a perfect fit keeps intervals of some width
MAX_STEP = 3.0  # of a linear predictor, in one step of scoring


@dataclass(frozen=True, eq=False)
class Working:
    """`root`, outputs × outputs × rows, is a root of each row's information. `outcome` is outputs × rows."""

    root: np.ndarray
    outcome: np.ndarray

    def __getitem__(self, rows: slice) -> Working:
        return Working(self.root[..., rows], self.outcome[:, rows])

    def levers(self, x: np.ndarray) -> np.ndarray:
        """Working rows × terms."""
        return (self.root[:, None] * x.T[:, None]).reshape(len(self.root) * x.shape[1], -1).T

    def whitened(self, eta: np.ndarray) -> np.ndarray:
        return np.einsum("kli,ki->li", self.root, eta)


@dataclass(eq=False)
class Laplace:
    """The posterior is N(mean, root rootᵀ), where `root` is upper triangular.

    Attributes
    ----------
    weight : the power of each row's likelihood.
    offset : a known addition to the linear predictor, outputs × rows. `fitted` is the rest of it.
    group : codes from 0, for random intercepts.
    blur : the variance of each row's linear predictor that missing inputs leave.
    noise : Pearson's factor, by which the rows vary more than the family and its `dispersion` say.
    """

    expansion: Expansion
    inputs: Inputs
    family: Family
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    dispersion: np.ndarray
    group: np.ndarray | None = None
    blur: np.ndarray | float = 0.0
    noise: float = 1.0
    group_variance: float = 0.25
    converged: bool = False
    effects: GroupEffects | None = None
    fitted: np.ndarray = field(init=False)
    mean: np.ndarray = field(init=False)
    root: np.ndarray = field(init=False)
    freedom: float = field(init=False)  # the effective number of parameters
    solved: Working = field(init=False)  # the regression behind the posterior, with unit noise
    by_group: tuple[sparse.csr_array, np.ndarray] = field(init=False)  # the effects' root C, and C Zᵀ design

    def __post_init__(self) -> None:
        self.fitted = np.zeros(self.offset.shape)

    @property
    def eta(self) -> np.ndarray:
        return self.offset + self.fitted

    def update(self, steps: int, tolerance: float = 0.05) -> None:
        """Refit with up to `steps` updates of the variances, until one would gain under `tolerance` nats."""
        working, last, damping = self._working(), np.inf, 1.0
        for _ in range(steps + 1):
            settled = self._solve(working, steps, tolerance)
            step = self.expansion.predictor(self.inputs, self.mean) - self.fitted
            if self.effects and self.group is not None:
                step += self.effects.mean[self.group].T
            self.fitted, before = self.fitted + step, working
            working = self._working()
            exact = np.array_equal(working.root, before.root) and np.allclose(working.outcome, before.outcome)
            moved = np.square(self.solved.whitened(step)).sum()
            self.converged = settled and (exact or moved < tolerance)
            if exact or moved < tolerance:
                return
            damping, last = damping / 2 if moved > last else min(2 * damping, 1.0), moved
            if damping < 1 or np.abs(step).max() > MAX_STEP:
                self.fitted += damping * step.clip(-MAX_STEP, MAX_STEP) - step
                working = self._working()

    def copy(self) -> Laplace:
        """One that can be changed and updated on its own."""
        twin = copy.copy(self)
        twin.expansion = replace(self.expansion, parts=[copy.copy(part) for part in self.expansion.parts])
        return twin

    def sum_of(self, parts: list[Part], count: int | None = None) -> np.ndarray:
        """What some parts add to the linear predictors of the rows, or of the first `count`."""
        places = [place for part, place in self.expansion.placed() if part in parts]
        weights = np.concatenate([np.zeros(self.expansion.terms), *(self.mean[place] for place in places)])
        own = [part for part in self.expansion.parts if part in parts]
        return replace(self.expansion, parts=own).predictor(self.inputs, weights, count)

    def residuals(self) -> np.ndarray:
        """Outputs × rows, in units of the noise."""
        return self.solved.outcome - self.solved.whitened(self.fitted)

    def pulls(self, residuals: np.ndarray | None = None) -> np.ndarray:
        """Outputs × rows: the score of each linear predictor."""
        return np.einsum("kli,li->ki", self.solved.root, self.residuals() if residuals is None else residuals)

    def information(self) -> np.ndarray:
        """About each term's constant, were it the only weight."""
        return (np.square(self.solved.root).sum(axis=1) @ np.square(self.inputs.x)).ravel()

    def spread(self, rows: slice, block: Inputs, root: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
        """For the combinations `root` of each row's linear predictors: a root of the covariance that they get
        from the weights, and a transposed one of what the groups' effects add."""
        working = Working(root, root[0])
        design = self.expansion.design(block, working.levers(block.x))
        if self.group is None:
            return spread_of(design, self.root), sparse.csc_array((0, len(design)))
        roots, sums = self.by_group
        own = roots @ group_effects.indicators(self.group[rows], roots.shape[0] // len(root), root)
        design -= own.T @ sums
        return spread_of(design, self.root), own.tocsc()

    def held_out(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the first rows' linear predictors, each without its own row."""
        means, variances, outputs = [], [], self.expansion.outputs
        for rows, block in self.inputs.blocks(count):
            plain = np.broadcast_to(np.eye(outputs)[..., None], (outputs, outputs, len(block)))
            spread, own = self.spread(rows, block, plain)
            variance = (np.einsum("ij,ij->i", spread, spread) + own.power(2).sum(axis=0)).reshape(outputs, -1)
            working = self.solved[rows]
            residual = working.outcome - working.whitened(self.fitted[:, rows])
            # Each linear predictor is treated as if it were the only one.
            freedom = (1 - variance * np.square(working.root).sum(axis=1)).clip(min=1e-6)
            means.append(
                self.eta[:, rows] - variance / freedom * np.einsum("kli,li->ki", working.root, residual)
            )
            variances.append(variance / freedom + self.expansion.leftover(block))
        return np.hstack(means), np.hstack(variances)

    def held_out_by_fold(self, fold: np.ndarray, alone: np.ndarray) -> np.ndarray:
        """Folds × outputs × rows: `held_out`'s means, `alone`, without that fold's rows too.

        A model of the residuals needs that for a fair test: a row pulls the fit toward itself, which pushes
        its neighbours' residuals the other way. Only the first block's rows are left out by fold.
        """
        (rows, block), outputs, count = next(self.inputs.blocks()), self.expansion.outputs, len(fold)
        root, residual = self.solved.root[..., rows], self.residuals()[:, rows].ravel()
        (spread, grouped), by_fold = self.spread(rows, block, root), []
        for k in range(fold.max() + 1):
            left_out = (fold == k) & (np.arange(count) < rows.stop)
            held = np.flatnonzero(np.tile(left_out[rows], outputs))
            own, by_group = spread[held], grouped[:, held]
            if len(own) < len(self.mean) or self.group is not None:
                free = (1 + 1e-9) * np.eye(len(own)) - own @ own.T - (by_group.T @ by_group).toarray()
                pulls = np.linalg.solve(free, residual[held])
                step = self.root @ (pulls @ own)
            else:
                free = (1 + 1e-9) * np.eye(len(self.mean)) - own.T @ own
                step = self.root @ np.linalg.solve(free, residual[held] @ own)
            shift = self.expansion.predictor(self.inputs, step, count)
            if self.group is not None:
                roots, sums = self.by_group
                shift += (
                    (roots.T @ (by_group @ pulls - sums @ step)).reshape(-1, outputs)[self.group[:count]].T
                )
            by_fold.append(np.where(left_out, self.eta[:, :count], alone) - shift)
        return np.array(by_fold)

    def _working(self) -> Working:
        score, root = self.family.derivatives(self.y, self.eta, self.dispersion)
        if len(root) == 1:
            residual = score / root[0]
        else:
            residual = np.linalg.solve(root.transpose(2, 0, 1), score.T[..., None])[..., 0].T
        scale = np.sqrt(self.weight / (1 + self.blur * np.square(root).sum(axis=(0, 1))))
        return Working(root * scale, (Working(root, score).whitened(self.fitted) + residual) * scale)

    def _solve(self, working: Working, steps: int, tolerance: float) -> bool:
        expansion, size = self.expansion, self.expansion.size
        groups = 0 if self.group is None else int(self.group.max()) + 1
        # The outcome is the last column.
        gram, sums = np.zeros((size + 1, size + 1)), np.zeros((groups * expansion.outputs, size + 1))
        for rows, block in self.inputs.blocks():
            design, outcome = (
                expansion.design(block, working[rows].levers(block.x)),
                working.outcome[:, rows].ravel(),
            )
            gram[:-1, :-1] += design.T @ design
            gram[-1] += np.append(outcome @ design, outcome @ outcome)
            if self.group is not None:
                indicators = group_effects.indicators(self.group[rows], groups, working.root[..., rows])
                sums += indicators @ np.column_stack([design, outcome])
        gram[:, -1] = gram[-1]
        among = None if self.group is None else group_effects.information(self.group, groups, working.root)
        count = expansion.outputs * self.weight.sum()
        least_noise = max(MIN_NOISE / self.dispersion.mean(), self.family.least_noise)
        for step in range(steps + 1):
            old, (squares, counts) = self._variances, self._condition(gram, sums, among, count)
            # MacKay (1992), "Bayesian interpolation": squares over the number of well-determined weights.
            # The two further terms are a half-Cauchy prior on each standard deviation.
            new = ((squares + old) / (counts + 2 * old / (1 + old))).clip(min=MIN_VARIANCE)
            # A step's variance stays near its squared height, which a row with a gap may be off by.
            is_step = [*(isinstance(part.basis, Step) for part in expansion.parts), False, False, False]
            new = np.where(is_step, squares + old * (1 - counts).clip(min=MIN_VARIANCE), new)
            new[-3], new[-1] = max(new[-3], expansion.least_slope_variance), max(new[-1], least_noise)
            learned = [not part.fixed for part in expansion.parts]
            new = np.where([*learned, counts[-3] > 0, groups > 0, self.family.may_be_overdispersed], new, old)
            settled = (counts + 1) @ np.log(new / old) ** 2 / 4 < tolerance
            if settled or step == steps:
                break
            for part, variance in zip(expansion.parts, new, strict=False):
                part.variance = float(variance)
            expansion.slope_variance, self.group_variance, self.noise = new[-3:].tolist()
        self.solved = Working(working.root / np.sqrt(self.noise), working.outcome / np.sqrt(self.noise))
        return bool(settled)

    @property
    def _variances(self) -> np.ndarray:
        parts = [part.variance for part in self.expansion.parts]
        return np.array([*parts, self.expansion.slope_variance, self.group_variance, self.noise])

    def _condition(
        self, gram: np.ndarray, sums: np.ndarray, among: np.ndarray | None, count: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Set the posterior. For each of `_variances`, return its squares and its degrees of freedom."""
        expansion, prior, gram = self.expansion, self.expansion.prior_variances, gram / self.noise
        if among is not None:
            roots = group_effects.covariance_roots(among / self.noise, self.group_variance)
            sums = roots @ sums / self.noise
            gram -= sums.T @ sums
        self.root = posterior_root(gram[:-1, :-1], prior)
        self.mean = self.root @ (gram[-1, :-1] @ self.root)
        determined, away = 1 - np.einsum("ij,ij->i", self.root, self.root) / prior, np.append(-self.mean, 1)
        group_squares = group_count = 0.0
        if among is not None:
            self.by_group, shape = (roots, sums[:, :-1]), (-1, expansion.outputs)
            effects, variance = roots.T @ (sums @ away), roots.power(2).sum(axis=0)
            self.effects = GroupEffects(self.group_variance, effects.reshape(shape), variance.reshape(shape))
            total = variance.sum() + np.square(spread_of(roots.T @ sums[:, :-1], self.root)).sum()
            group_squares, group_count = effects @ effects, len(effects) - total / self.group_variance
        residual = (away @ gram @ away - group_squares / self.group_variance) * self.noise
        self.freedom = float(determined.sum() + group_count)
        places = [
            *(place for _, place in expansion.placed()),
            np.flatnonzero(np.isnan(expansion.own_variances)),
        ]
        squares = [*(np.square(self.mean[place]).sum() for place in places), group_squares, residual]
        counts = [*(determined[place].sum() for place in places), group_count, count - self.freedom]
        return np.maximum(squares, 0), np.maximum(counts, 0)


def spread_of(design: np.ndarray, root: np.ndarray) -> np.ndarray:
    """The product with a triangular root. It overwrites `design`."""
    return linalg.blas.dtrmm(1.0, root, design, side=1, overwrite_b=True)


def posterior_root(information: np.ndarray, variances: np.ndarray | float) -> np.ndarray:
    """An upper triangular root of (information + diag(1 / variances))⁻¹."""
    precision, diagonal = information.copy(), np.diag(information)
    # The relative jitter keeps a perfect fit with redundant columns positive definite.
    for jitter in (1e-11, 1e-8, 1e-5):
        padding = jitter * (diagonal + diagonal.max() * (jitter > 1e-9))
        np.fill_diagonal(precision, diagonal + padding + 1 / variances)
        upper, failed = linalg.lapack.dpotrf(precision.T)
        if not failed:
            break
    return linalg.lapack.dtrtri(upper, overwrite_c=True)[0]
