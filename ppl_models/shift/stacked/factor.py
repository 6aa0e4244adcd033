"""The law of one linear predictor: stacked experts, groups' intercepts, drift, and a hedge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from ...data.gaps import Imputer
from ...families.base import Family
from ...terms.group_effects import GroupEffects
from .drift import Drift, Features
from .experts import PROCESS_ROWS, Experts, Opinions
from .inputs import Inputs
from .noise import NoiseCues
from .outcome import Outcome
from .stack import Evidence, Stack

# No fold of the source can show that the relation drifts where the source has no rows, as it often does.
SUPPORT, SUPPORT_BLUR = 2.8, 0.35  # the log weight at which a row is half outside the source's support
DRIFT = 0.9  # its variance there, in units of the held-out error times the outcome's spread
NOVELTY = 1.5  # times the process's unusual variance, which a kernel tuned on near rows understates
TREND = 0.65  # the standard deviation of how much of a trend runs on, where the inputs level off
SMALL_SOURCE = 20  # rows: the held-out rows helped to tune the experts, which flatters a small source
LABELS_FOR_HALF = 1  # of the hedge to be replaced by the drift that they show
CALIBRATION_ROWS = 30_000


def unsupported(log_weight: np.ndarray) -> np.ndarray:
    """From 0 where the source has rows like this one, to 1 where only the target has."""
    return special.expit((log_weight - SUPPORT) / SUPPORT_BLUR)


@dataclass(frozen=True, eq=False)
class Moments:
    """In each row, the linear predictor's mean and variance, the dispersion, and the hedge's variance."""

    mean: np.ndarray
    variance: np.ndarray
    dispersion: np.ndarray
    hedge: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Moments:
        return Moments(*(part[rows] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Moments]) -> Moments:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Factor:
    """
    Attributes
    ----------
    slopes : the typical slope of the linear predictor in each warped column.
    usual : among held-out rows, the largest usual variance of the stack and of the process. More is a hedge.
    error, spread : on the link's scale, the held-out error and the outcome's standard deviation.
    """

    experts: Experts
    cues: NoiseCues | None
    imputer: Imputer
    slopes: np.ndarray
    rows: float
    stack: Stack
    usual: np.ndarray
    error: float
    spread: float
    effects: GroupEffects | None = None
    drift: Drift | None = None

    @classmethod
    def fit(
        cls, inputs: Inputs, outcome: Outcome, imputer: Imputer, rng: np.random.Generator, constant: bool
    ) -> tuple[Factor, Moments]:
        """Also each row's held-out moments, as if its group were new. A `constant` factor ignores x."""
        outcome = replace(outcome, family=outcome.family.suited_to(inputs.warped[:3000], outcome.y[:3000]))
        experts, held = Experts.fit(inputs, outcome, rng)
        cues, read, slopes = None, np.empty((len(inputs), 0)), experts.warped.slopes()
        if outcome.family.may_be_overdispersed:
            cues, read = NoiseCues.fit(inputs.warped, _consensus(held), outcome, rng)
        evidence = Evidence(held.means, _variances(held, inputs, imputer, slopes), read)
        present = np.array([True, experts.plain is not None, True, experts.boosted is not None, True])
        stack, effects = (
            Stack.of_base(outcome.family) if constant else Stack.fit(evidence, outcome, present),
            None,
        )
        if outcome.group is not None and not constant:
            stack, effects = _with_groups(stack, evidence, outcome, present)

        mean, variance, dispersion = stack(evidence)
        usual = np.array([np.quantile(variance, 0.95), np.quantile(held.variance[: PROCESS_ROWS[0]], 0.99)])
        moments = Moments(
            mean,
            np.minimum(variance, usual[0]) + (effects.prior_variance if effects else 0),
            dispersion,
            0 * mean,
        )
        outcome = replace(outcome, family=stack.family)
        shift = _calibration(moments, outcome)
        stack = replace(stack, intercept=stack.intercept + shift)
        if effects:  # that shift is for new groups, and a known one has its own level
            effects = replace(effects, mean=effects.mean - shift)
        residual, information = outcome.working(mean + shift, dispersion.mean())
        error = float(np.sqrt(np.average(residual**2, weights=outcome.weight * information))) + 1e-9
        spread = float(np.hypot(error, mean.std()))
        factor = cls(
            experts, cues, imputer, slopes, float(outcome.weight.sum()), stack, usual, error, spread, effects
        )
        moments = replace(moments, mean=mean + shift)
        return factor._net_of_experts(inputs, outcome.group, moments.mean), moments

    def _net_of_experts(self, inputs: Inputs, group: np.ndarray | None, held: np.ndarray) -> Factor:
        """The final experts have seen every group, and so hold a part of its intercept already."""
        if self.effects is None or group is None:
            return self
        seen = self(inputs, np.full(len(group), -1), np.zeros(len(group))).mean - held
        absorbed = np.bincount(group, seen) / np.maximum(np.bincount(group), 1)
        return replace(self, effects=replace(self.effects, mean=self.effects.mean - absorbed[:, None]))

    def levelled(self, inputs: Inputs, outcome: Outcome) -> Factor:
        """For rare events: the folds' predictions scatter more than the final ones, and so average higher."""
        rows = slice(CALIBRATION_ROWS)
        count = len(outcome[rows])
        shift = _calibration(self(inputs[rows], np.full(count, -1), np.zeros(count)), outcome)
        return replace(self, stack=replace(self.stack, intercept=self.stack.intercept + shift))

    @property
    def drift_size(self) -> float:
        return DRIFT * self.error * self.spread

    def with_drift(self, features: Features, inputs: Inputs, outcome: Outcome, held: Moments) -> Factor:
        """From the labelled target rows, with their held-out moments."""
        residual, information = replace(outcome, family=self.stack.family).working(held.mean, held.dispersion)
        noise = (1 / information + held.variance) / outcome.weight
        design = features(inputs.warped, held.mean)
        return replace(self, drift=Drift.fit(features, design, residual, noise, self.drift_size / 10))

    def __call__(self, inputs: Inputs, group: np.ndarray, outside: np.ndarray) -> Moments:
        """The group −1 is a new one. `outside` is `unsupported` of each row's log weight."""
        opinions = self.experts(inputs)
        cues = self.cues(inputs.warped, _consensus(opinions)) if self.cues else np.empty((len(inputs), 0))
        variances = _variances(opinions, inputs, self.imputer, self.slopes)
        mean, variance, dispersion = self.stack(Evidence(opinions.means, variances, cues))
        trend = np.sqrt(np.square(np.nan_to_num(inputs.beyond)) @ self.slopes**2)
        if self.stack.family.link_name != "identity":
            trend = np.log1p(trend)  # it may run on along its tangent, and not by compounding
        excess = np.maximum(variance - self.usual[0], NOVELTY * (opinions.variance - self.usual[1]))
        hedge = excess.clip(min=0) + (TREND * trend) ** 2
        variance, drifting = np.minimum(variance, self.usual[0]), self.drift_size * outside
        if self.drift:
            moved, doubt = self.drift.moments(inputs.warped, mean)
            mean, variance, drifting = (
                mean + moved,
                variance + self.drift.scatter,
                doubt + self.unlabelled * drifting,
            )
        if self.effects:
            effect, doubt = self.effects.moments(group)
            mean, variance = mean + effect[0], variance + doubt[0]
        moments = Moments(mean, variance, dispersion, hedge + drifting)
        learned = variance + dispersion * self.stack.family.has_dispersion
        return replace(moments, hedge=moments.hedge + learned * min(SMALL_SOURCE / self.rows, 1))

    def noise(self, moments: Moments) -> np.ndarray:
        """On the link's scale, the variance of each row's outcome without the hedge."""
        family = self.stack.family
        return moments.variance + 1 / np.maximum(family.information(moments.mean, moments.dispersion), 1e-8)

    @property
    def unlabelled(self) -> float:
        """The share of the hedge against drift that target labels have not replaced."""
        return LABELS_FOR_HALF / (LABELS_FOR_HALF + (self.drift.labels if self.drift else 0))


def location_for(
    family: Family, target: np.ndarray, eta: np.ndarray, variance: np.ndarray, dispersion: np.ndarray
) -> np.ndarray:
    """The linear predictor, starting from `eta`, at which the outcome has the mean `target`."""
    return _solve(
        family, lambda at, rows: family.predictive(at, variance[rows], dispersion[rows]).mean(), target, eta
    )


def _solve(
    family: Family,
    mean: Callable[[np.ndarray, np.ndarray], np.ndarray],
    target: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """Where `mean(at, rows)` meets each row's target, by secants on the link's scale."""
    goal, slope, at = _linked(family, target), np.ones(len(start)), start.copy()
    gap = goal - _linked(family, mean(at, np.arange(len(at))))
    for _ in range(12):
        if not len(rows := np.flatnonzero(abs(gap) > 1e-4)):
            break
        step = gap[rows] / slope[rows]
        at[rows] += step
        left = goal[rows] - _linked(family, mean(at[rows], rows))
        slope[rows], gap[rows] = ((gap[rows] - left) / step).clip(0.01, 3), left
    return at


def _linked(family: Family, mean: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.nan_to_num(family.link(family.response(mean)), neginf=-1e3, posinf=1e3)


def _consensus(opinions: Opinions) -> np.ndarray:
    return (opinions.means[2] + 2 * opinions.means[3]) / 3


def _variances(opinions: Opinions, inputs: Inputs, imputer: Imputer, slopes: np.ndarray) -> np.ndarray:
    """The process's posterior variance, the experts' disagreement, and what the gaps could have held."""
    has_gaps = np.isnan(inputs.beyond).any()
    gaps = imputer.variance(inputs.beyond, slopes) if has_gaps else np.zeros(len(inputs))
    return np.array([opinions.variance, opinions.means[:3].var(axis=0), 1.5 * gaps])


def _calibration(held: Moments, outcome: Outcome) -> float:
    """The shift of the linear predictor that makes the held-out predictions average to the outcome's mean."""
    held, outcome, family = held[:CALIBRATION_ROWS], outcome[:CALIBRATION_ROWS], outcome.family

    def average(shift: np.ndarray, rows: np.ndarray) -> np.ndarray:
        dist = family.predictive(held.mean + outcome.offset + shift, held.variance, held.dispersion)
        return np.average(dist.mean(), weights=outcome.weight, keepdims=True)

    return _solve(
        family, average, np.average(outcome.y, weights=outcome.weight, keepdims=True), np.zeros(1)
    ).item()


def _with_groups(
    stack: Stack, evidence: Evidence, outcome: Outcome, present: np.ndarray
) -> tuple[Stack, GroupEffects]:
    """Random intercepts from the held-out residuals, and the law refitted given each row's fellow members."""
    assert outcome.group is not None
    group, mean = outcome.group, stack(evidence)[0]
    effect, variance, noise = np.zeros(group.max() + 1), 0.0, 1.0
    for _ in range(4):
        dispersion = outcome.dispersion(mean + effect[group])
        residual, information = outcome.working(mean + effect[group], dispersion)
        residual, weight = residual + effect[group], information * outcome.weight / outcome.weight.mean()
        total, pull = np.bincount(group, weight) + 1e-12, np.bincount(group, weight * residual)
        if outcome.family.may_be_overdispersed:
            within = weight @ (residual - (pull / total)[group]) ** 2
            noise = (within + 1) / (len(group) - len(np.unique(group)) + 1)
        weight, total, pull = weight / noise, total / noise, pull / noise
        variance = _between(total, pull)
        effect = effect + (pull / (total + 1 / variance) - effect).clip(-2, 2)
    doubt = 1 / (total[group] - weight + 1 / variance)
    fellows = replace(outcome, offset=outcome.offset + (pull[group] - weight * residual) * doubt)
    stack = Stack.fit(evidence, fellows, present, stack.weights, doubt)
    given_fellows = Moments(*stack(evidence), 0 * mean)
    given_fellows = replace(given_fellows, variance=given_fellows.variance + doubt)
    effect += _calibration(given_fellows, replace(fellows, family=stack.family))
    return stack, GroupEffects(variance, effect[:, None], 1 / (total + 1 / variance)[:, None])


def _between(total: np.ndarray, pull: np.ndarray) -> float:
    """The likeliest variance of the intercepts, from each group's information and score."""

    def deviance(log: float) -> float:
        return np.sum(np.log1p(np.exp(log) * total) - pull**2 / (total + np.exp(-log)))

    return float(np.exp(optimize.minimize_scalar(deviance, bounds=(-16, 4)).x))
