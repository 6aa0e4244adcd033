"""The law of one linear predictor: stacked experts, the groups' intercepts, and drift."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.gaps import Imputer
from ...families.bernoulli import Bernoulli
from ...terms.group_effects import GroupEffects
from . import calibration, groups
from .drift import Drift
from .experts import Experts, Predictions
from .inputs import Inputs
from .labelled import LabelledDrift
from .moments import Moments
from .noise import NoiseFeatures
from .novelty import Usual
from .outcome import Outcome
from .stack import Covariates, Stack

LABELLED_SHARE = 0.1  # of the slab's variance, which is the scale of the labelled drift's prior
GAP_FACTOR = 1.5  # the prior median of the stack's factors is 2/3, and what a gap hides is known


@dataclass(frozen=True, eq=False)
class Factor:
    """
    Attributes
    ----------
    slopes : the typical slope of the linear predictor in each warped column.
    usual : the variances of held-out rows, beyond which a row is novel.
    spread : the outcome's standard deviation on the link's scale.
    level_variance : what calibration adds to the variance of the average prediction.
    drift, labelled : the drift's prior, and what any target labels have shown of it.
    """

    experts: Experts
    noise_features: NoiseFeatures | None
    imputer: Imputer
    slopes: np.ndarray
    stack: Stack
    usual: Usual
    spread: float
    level_variance: float
    drift: Drift
    effects: GroupEffects | None = None
    labelled: LabelledDrift | None = None

    @classmethod
    def fit(
        cls, inputs: Inputs, outcome: Outcome, imputer: Imputer, shift: float, rng: np.random.Generator
    ) -> tuple[Factor, Moments]:
        """Also each row's held-out moments, as if its group were new.

        `shift` is the total variation distance between source and target.
        """
        outcome = replace(outcome, family=outcome.family.suited_to(inputs.warped[:3000], outcome.y[:3000]))

        # The experts m_k, and what the variance and the dispersion may follow: v_j and c.
        experts, predictions, regional_error = Experts.fit(inputs, outcome, rng)
        noise_features, features, slopes = None, np.empty((len(inputs), 0)), experts.warped.slopes()
        if outcome.family.may_be_overdispersed:
            noise_features, features = NoiseFeatures.fit(inputs.warped, predictions.pilot, outcome, rng)
        given = Covariates(predictions.means, _variances(predictions, inputs, imputer, slopes), features)

        # The stack m, v and φ, and the groups' intercepts u.
        stack, effects = Stack.fit(given, outcome, experts.present), None
        if outcome.group is not None:
            stack, effects = groups.with_intercepts(stack, given, outcome, experts.present)
        usual, outcome = Usual.of(stack, given), replace(outcome, family=stack.family)
        held = usual.split(stack, given, 0.0)
        if effects:
            held = replace(held, variance=held.variance + effects.prior_variance)

        # The intercept a.
        level = calibration.in_the_large(held, outcome)
        stack, held = stack.moved(level), replace(held, mean=held.mean + level)
        level_variance = calibration.level_variance(held, outcome)

        # The drift δ, whose prior follows from the errors in held-out rows and in held-out regions.
        residual, information = outcome.working(held.mean, held.dispersion.mean())
        error = float(np.sqrt(np.average(residual**2, weights=outcome.weight * information))) + 1e-9
        spread = float(np.hypot(error, held.mean.std()))
        drift = Drift.of(error, regional_error, spread, shift)

        factor = cls(experts, noise_features, imputer, slopes, stack, usual, spread, level_variance, drift)
        if effects and outcome.group is not None:
            # The final experts have seen every group, and so hold a part of its intercept already.
            absorbed = factor(inputs).mean - held.mean + level
            factor = replace(factor, effects=groups.net_of(effects, outcome.group, absorbed))
        return factor, held

    def levelled(self, inputs: Inputs, outcome: Outcome) -> Factor:
        """For rare events: the folds' predictions scatter more than the final ones, and so average higher."""
        level = calibration.in_the_large(self(inputs[: calibration.ROWS]), outcome)
        return replace(self, stack=self.stack.moved(level))

    def unlabelled(self, target: Inputs, share: float = LABELLED_SHARE) -> LabelledDrift:
        """The prior of the drift that labels of such rows would show."""
        relevance = self.experts.warped.relevance
        return LabelledDrift.prior(target.warped, self(target).mean, relevance, share * self.drift.size)

    def with_labels(self, inputs: Inputs, outcome: Outcome, held: Moments, target: Inputs) -> Factor:
        """Given the labelled target rows and their held-out moments."""
        outcome = replace(outcome, family=self.stack.family)
        return replace(self, labelled=self.unlabelled(target).given(inputs.warped, held, outcome))

    def __call__(self, inputs: Inputs, group: np.ndarray | None = None) -> Moments:
        """The group −1 is a new one, and without `group` all are."""
        predictions, features = self.experts(inputs), np.empty((len(inputs), 0))
        if self.noise_features:
            features = self.noise_features(inputs.warped, predictions.pilot)
        variances = _variances(predictions, inputs, self.imputer, self.slopes)
        trend = np.sqrt(np.square(np.nan_to_num(inputs.beyond)) @ self.slopes**2)
        if self.stack.family.link_name != "identity":
            trend = np.log1p(trend)  # it may run on along its tangent, and not by compounding
        moments = self.usual.split(self.stack, Covariates(predictions.means, variances, features), trend)

        if self.labelled:
            moments = self.labelled.added_to(moments, inputs.warped)
        if self.effects:
            group = np.full(len(inputs), -1) if group is None else group
            [effect], [variance] = self.effects.moments(group)
            moments = replace(moments, mean=moments.mean + effect, variance=moments.variance + variance)
        return moments

    @property
    def labels(self) -> int:
        return self.labelled.labels if self.labelled else 0

    def slab(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        return self.drift.slab(moments, self.labels)

    def drift_share(self, moments: Moments) -> np.ndarray:
        """Of each row's variance. A class's noise is the latent logistic's, however sure the prediction."""
        drift, noise = moments.labelled_variance + np.multiply(*self.slab(moments)), self.noise(moments)
        if isinstance(self.stack.family, Bernoulli):
            noise = moments.variance - moments.labelled_variance + np.pi**2 / 3
        return drift / (drift + noise)

    def noise(self, moments: Moments) -> np.ndarray:
        """On the link's scale, the variance of each row's outcome without drift."""
        information = self.stack.family.information(moments.mean, moments.dispersion)
        return moments.variance - moments.labelled_variance + 1 / np.maximum(information, 1e-8)


def _variances(predictions: Predictions, inputs: Inputs, imputer: Imputer, slopes: np.ndarray) -> np.ndarray:
    """The process's posterior variance, the experts' disagreement, and what the gaps could have held."""
    has_gaps = np.isnan(inputs.beyond).any()
    gaps = imputer.variance(inputs.beyond, slopes) if has_gaps else np.zeros(len(inputs))
    return np.array([predictions.variance, predictions.disagreement, GAP_FACTOR * gaps])
