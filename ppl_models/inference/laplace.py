"""The engine: terms, a family and data go in, and the weights' normal posterior comes out.

It is Laplace's approximation, found by Fisher scoring, with the prior variances at their marginal mode.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..families.base import Family
from ..terms import group_effects
from ..terms.expansion import Expansion, Part
from ..terms.features import Inputs, Step
from ..terms.group_effects import GroupEffects
from .working import NormalEquations, Observed, Working, fletcher_factor

MIN_VARIANCE = 1e-8
MIN_NOISE = 1e-12  # a perfect fit keeps intervals of some width
NO_GROUPS = sparse.csr_array((0, 0))
SLOPES, NOISE = -3, -1  # the variances are each part's, then the slopes', the groups' and the noise's
MAX_STEP = 3.0  # of a linear predictor, in one step of scoring


@dataclass(frozen=True, eq=False)
class Conditional:
    """The posterior at given variances: N(mean, root rootᵀ), where `root` is upper triangular.

    With groups, `effect_root` is a root C of their effects' covariance given the weights, and `effect_design`
    is C times the effects' design times the weights'.
    """

    mean: np.ndarray
    root: np.ndarray
    effects: GroupEffects | None
    effect_root: sparse.csr_array
    effect_design: np.ndarray
    residual_squares: float


@dataclass(frozen=True, eq=False)
class Laplace(Conditional):
    """
    Attributes
    ----------
    expansion : the terms, with the variances that were learned.
    noise : Pearson's factor, by which the rows vary more than the family and their dispersion say.
    fitted : the linear predictor less its offset, outputs × rows.
    working, equations : the regression behind the posterior. Only the first is divided by the noise.
    freedom : the effective number of parameters.
    """

    expansion: Expansion
    family: Family
    data: Observed
    noise: float
    fitted: np.ndarray
    working: Working
    equations: NormalEquations
    freedom: float
    converged: bool

    @property
    def eta(self) -> np.ndarray:
        return self.data.offset + self.fitted

    def refit(self, steps: int, tolerance: float = 0.05, **changes: Any) -> Laplace:
        """`fit` from where this one ended, with any of its arguments changed."""
        known = {"terms": self.expansion, "family": self.family, "data": self.data}
        known |= {"fitted": self.fitted, "noise": self.noise} | changes
        return fit(**known, steps=steps, tolerance=tolerance)  # type: ignore[arg-type]

    def with_prior(self, places: np.ndarray, precision: np.ndarray, shift: np.ndarray) -> Laplace:
        """Where some weights have another normal prior, whose mean is `shift` over `precision`."""
        variances, gram = self.expansion.prior_variances, self.equations.gram.copy()
        variances[places] = np.inf
        gram[np.ix_(places, places)] += self.noise * precision
        gram[-1, places] += self.noise * shift
        gram[places, -1] = gram[-1, places]
        equations = replace(self.equations, gram=gram)
        found = _condition(equations, variances, self.expansion.group_variance, self.noise)
        return replace(self, **vars(found), fitted=_fitted(self.expansion, found, self.data))

    def sum_of(self, parts: list[Part], count: int | None = None) -> np.ndarray:
        """What some parts add to the linear predictors of the rows, or of the first `count`."""
        own = [(part, self.mean[place]) for part, place in self.expansion.placed() if part in parts]
        weights = np.concatenate([np.zeros(self.expansion.terms), *(mean for _, mean in own)])
        return self.expansion.with_parts(part for part, _ in own).predictor(self.data.inputs, weights, count)

    def residuals(self) -> np.ndarray:
        """Outputs × rows, in units of the noise."""
        return self.working.outcome - self.working.whitened(self.fitted)

    def scores(self, residuals: np.ndarray | None = None) -> np.ndarray:
        """Outputs × rows: the score of each linear predictor."""
        return np.einsum(
            "kli,li->ki", self.working.root, self.residuals() if residuals is None else residuals
        )

    def information(self, rows: int | None = None) -> np.ndarray:
        """About each term's constant, were it the only weight: in the fit's rows, or in so many like them."""
        own = (self.working.information @ np.square(self.data.inputs.x)).ravel()
        return own if rows is None else own * rows / len(self.data)

    def variances(self, count: int | None = None) -> np.ndarray:
        """Outputs × rows: of the linear predictors of the rows, or of the first `count` in whole blocks."""
        outputs, found = self.expansion.outputs, []
        for rows, block in self.data.inputs.blocks(count):
            plain = np.broadcast_to(np.eye(outputs)[..., None], (outputs, outputs, len(block)))
            spread, own = self.spread(rows, block, plain)
            found.append(np.einsum("ij,ij->i", spread, spread) + own.power(2).sum(axis=0))
        return np.hstack([each.reshape(outputs, -1) for each in found])

    def spread(self, rows: slice, block: Inputs, root: np.ndarray) -> tuple[np.ndarray, sparse.csc_array]:
        """For the combinations `root` of each row's linear predictors: a root of the covariance that they get
        from the weights, and a transposed one of what the groups' effects add."""
        design = self.expansion.design(block, Working(root, root[0]).columns(block.x))
        if (group := self.data.group) is None:
            return spread_of(design, self.root), sparse.csc_array((0, len(design)))
        groups = self.effect_root.shape[0] // len(root)
        own = self.effect_root @ group_effects.indicators(group[rows], groups, root)
        design -= own.T @ self.effect_design
        return spread_of(design, self.root), own.tocsc()


def fit(
    terms: Expansion,
    family: Family,
    data: Observed,
    *,
    fitted: np.ndarray | None = None,
    noise: float = 1.0,
    steps: int = 20,
    tolerance: float = 0.05,
) -> Laplace:
    """With up to `steps` updates of the variances, until one would gain under `tolerance` nats.

    Scoring starts from `fitted`, the linear predictor less its offset, and from `noise`.
    """
    fitted = np.zeros(data.offset.shape) if fitted is None else fitted
    working, last_move, damping = Working.about(fitted, family, data), np.inf, 1.0
    for _ in range(steps + 1):
        fletcher = fletcher_factor(fitted, family, data)
        found = _regress(terms, family, data, working, noise, fletcher, steps, tolerance)
        terms, noise, step = found.expansion, found.noise, found.fitted - fitted
        if (move := np.square(found.working.whitened(step)).sum()) < tolerance:
            return found
        solved, working = working, Working.about(found.fitted, family, data)
        if np.array_equal(working.root, solved.root) and np.allclose(working.outcome, solved.outcome):
            return found  # the likelihood is normal
        damping, last_move = damping / 2 if move > last_move else min(2 * damping, 1.0), move
        fitted = fitted + damping * step.clip(-MAX_STEP, MAX_STEP)
        if damping < 1 or np.abs(step).max() > MAX_STEP:
            working = Working.about(fitted, family, data)
    return replace(found, fitted=fitted, converged=False)


def variational(mode: Laplace, rounds: int = 6) -> Laplace:
    """The nearest normal to a skewed posterior, whose mode has slopes and groups' spreads too near 0.

    Scores and information are averaged over the posterior itself (Opper and Archambeau 2009).
    """
    if mode.family.link_name == "identity":
        return mode
    found, before = mode, np.zeros(mode.fitted.shape)
    for _ in range(rounds):
        variance = found.variances()
        if np.square(found.working.whitened((variance - before) / 2)).sum() < 0.02:
            break
        found, before = found.refit(20, data=replace(mode.data, variance=variance)), variance
    return replace(found, data=mode.data)


def _regress(
    terms: Expansion,
    family: Family,
    data: Observed,
    working: Working,
    noise: float,
    fletcher: float,
    steps: int,
    tolerance: float,
) -> Laplace:
    """The posterior of one working regression, with its variances at their marginal mode."""
    equations = NormalEquations.of(terms, working, data)
    least_noise = max(MIN_NOISE / data.dispersion.mean(), family.least_noise)
    is_step = np.array([isinstance(part.basis, Step) for part in terms.parts] + [False] * 3)
    for step in range(steps + 1):
        found = _condition(equations, terms.prior_variances, terms.group_variance, noise)
        squares, counts, freedom = _squares_and_counts(terms, found, terms.outputs * data.weight.sum())
        squares[NOISE] /= fletcher
        old = np.append(terms.variances, noise)
        # MacKay (1992), "Bayesian interpolation": squares over the number of well-determined weights.
        # The two further terms are a half-Cauchy prior on each standard deviation.
        new = ((squares + old) / (counts + 2 * old / (1 + old))).clip(min=MIN_VARIANCE)
        # A step's variance stays near its squared height, which a row with a gap may be off by.
        new = np.where(is_step, squares + old * (1 - counts).clip(min=MIN_VARIANCE), new)
        new[SLOPES], new[NOISE] = max(new[SLOPES], terms.least_slope_variance), max(new[NOISE], least_noise)
        learned = [not part.fixed for part in terms.parts]
        learned += [counts[SLOPES] > 0, data.group is not None, family.may_be_overdispersed]
        new = np.where(learned, new, old)
        settled = bool((counts + 1) @ np.log(new / old) ** 2 / 4 < tolerance)
        if settled or step == steps:
            break
        terms, noise = terms.with_variances(new[:NOISE]), float(new[NOISE])
    return Laplace(
        **vars(found),
        expansion=terms,
        family=family,
        data=data,
        noise=noise,
        fitted=_fitted(terms, found, data),
        working=Working(working.root / np.sqrt(noise), working.outcome / np.sqrt(noise)),
        equations=equations,
        freedom=freedom,
        converged=settled,
    )


def _condition(
    equations: NormalEquations, variances: np.ndarray, group_variance: float, noise: float
) -> Conditional:
    """The groups' effects are eliminated first: their block is diagonal, so any number costs little."""
    gram, effect_root, sums = (
        equations.gram / noise,
        NO_GROUPS,
        np.zeros((0, len(variances) + 1)),
    )
    if equations.among is not None:
        effect_root = group_effects.covariance_roots(equations.among / noise, group_variance)
        sums = effect_root @ equations.sums / noise
        gram -= sums.T @ sums
    root = posterior_root(gram[:-1, :-1], variances)
    mean = root @ (gram[-1, :-1] @ root)
    away, effects = np.append(-mean, 1), None
    squares = away @ gram @ away
    if equations.among is not None:
        shape = equations.among.shape[:2]
        own, variance = effect_root.T @ (sums @ away), effect_root.power(2).sum(axis=0)
        effects = GroupEffects(group_variance, own.reshape(shape), variance.reshape(shape))
        squares -= own @ own / group_variance
    return Conditional(mean, root, effects, effect_root, sums[:, :-1], float(squares * noise))


def _squares_and_counts(
    terms: Expansion, found: Conditional, rows: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """For each of the terms' variances and then the noise; and the effective number of all parameters."""
    determined = 1 - np.einsum("ij,ij->i", found.root, found.root) / terms.prior_variances
    group_squares = group_count = 0.0
    if effects := found.effects:
        through_weights = spread_of(found.effect_root.T @ found.effect_design, found.root)
        variance = effects.variance.sum() + np.square(through_weights).sum()
        group_squares = np.square(effects.mean).sum()
        group_count = effects.mean.size - variance / effects.prior_variance
    freedom = float(determined.sum() + group_count)
    places: list[Any] = [
        *(place for _, place in terms.placed()),
        np.flatnonzero(np.isnan(terms.own_variances)),
    ]
    squares = [
        *(found.mean[place] @ found.mean[place] for place in places),
        group_squares,
        found.residual_squares,
    ]
    counts = [*(determined[place].sum() for place in places), group_count, rows - freedom]
    return np.maximum(squares, 0), np.maximum(counts, 0), freedom


def _fitted(terms: Expansion, found: Conditional, data: Observed) -> np.ndarray:
    fitted = terms.predictor(data.inputs, found.mean)
    return fitted + found.effects.mean[data.group].T if found.effects else fitted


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
