"""The whole fitted model: every prediction and every posterior draw comes from here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.threads import in_parallel, row_blocks
from ....data.groups import Groups
from ....data.sample import log_exposure
from ....data.tables import Table, find_sites
from ....families.base import Family
from ....terms.features import BLOCK_ROWS, Inputs
from .encoding import Encoder
from .factor import Factor
from .priors import Marginals

# The streams of random numbers, besides the weights' own.
GROUP_EFFECTS, GROUP_SD, NEW_GROUPS, LEFTOVER, LEVEL, PRIOR = range(6)


@dataclass(frozen=True, eq=False)
class Law:
    """The likelihood's `factors` are its independent submodels, such as a hurdle's amounts and its zeros.

    The `whole` family joins them. The first factor has the dispersion and the user's priors.

    Draws are computed from `seed` when they are needed, unless NUTS has `sampled` them: then it holds each
    factor's weights, and last the log of the factor on the dispersion. `sampled_groups` then holds each
    factor's group effects and their spread. New rows' dispersion is `optimism` times the fitted one.
    """

    whole: Family
    factors: tuple[Factor, ...]
    encoder: Encoder
    groups: Groups | None
    exposure: int | None
    rows: float
    shape: tuple[int, int]
    seed: int
    marginals: Marginals | None = None
    sampled: tuple[np.ndarray, ...] | None = None
    sampled_groups: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    optimism: float = 1.0

    @property
    def family(self) -> Family:
        return self.whole.with_factors([factor.family for factor in self.factors])

    @property
    def draws(self) -> int:
        return self.shape[0] * self.shape[1]

    def lines(self) -> Law:
        factors = tuple(factor.lines() for factor in self.factors)
        sizes = [len(factor.latent.mean) for factor in factors]
        sampled = self.sampled and (
            *(each[:, :size] for each, size in zip(self.sampled, sizes, strict=False)),
            self.sampled[-1],
        )
        return replace(
            self,
            factors=factors,
            sampled=sampled,
            marginals=self.marginals and self.marginals.first(sizes[0]),
        )

    def moments(self, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means and variances of all linear predictors, outputs × rows, and each row's dispersion."""

        def of_block(rows: slice) -> list[np.ndarray]:
            block = table[rows]
            inputs, group = self.encoder.inputs(block), self.group(block)
            means, variances = np.concatenate(
                [factor.moments(inputs, group) for factor in self.factors], axis=1
            )
            variances += self.gap_variance(block, inputs)
            offsets = self.offsets(block, means, variances)
            return [means + offsets, variances, self.dispersion(block, inputs, means[0])]

        blocks = in_parallel(of_block, row_blocks(len(table), 1, BLOCK_ROWS))
        means, variances, dispersion = (np.concatenate(each, axis=-1) for each in zip(*blocks, strict=True))
        return means, variances, dispersion

    def dispersion(self, table: Table, inputs: Inputs, eta: np.ndarray) -> np.ndarray:
        """Given the first linear predictor, without its offset."""
        first = self.factors[0]
        return first.dispersion(inputs, eta - first.latent.origin[0]) * self.optimism

    def group(self, table: Table) -> np.ndarray | None:
        return self.groups.codes(table) if self.groups else None

    def offsets(self, table: Table, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return self.whole.offsets(log_exposure(table, self.exposure), means, variances)

    def gap_variance(self, table: Table, inputs: Inputs) -> np.ndarray:
        """Outputs × rows: the variance that missing predictors leave."""
        gaps, variance = self.encoder.has_gaps(table), np.zeros((self.whole.outputs, len(table)))
        if gaps.any():
            theta = np.hstack(
                [each.latent.expansion.coefficients(inputs, each.latent.mean) for each in self.factors]
            )
            by_output = theta[gaps].reshape(gaps.sum(), len(variance), -1).swapaxes(0, 1)
            variance[:, gaps] = [self.encoder.gap_variance(table[gaps], each[:, :-1]) for each in by_output]
        return variance

    def noise(self, *key: int) -> np.random.Generator:
        """The same key gives the same draws in every call, so that all answers are from one joint sample."""
        return np.random.default_rng([self.seed, len(key), *key])

    def noise_by_site(self, points: np.ndarray, *key: int) -> np.ndarray:
        """Standard normal draws × rows, which rows at the same point share."""
        site, first = find_sites(points)
        return self.noise(*key).standard_normal((len(first), self.draws))[site].T

    def weights(self) -> list[np.ndarray]:
        """For each factor, draws × its weights."""
        if self.sampled:
            return list(self.sampled[:-1])
        first, *others = (
            each.latent.draw_weights(self.draws, self.noise(k)) for k, each in enumerate(self.factors)
        )
        return [self.marginals.reshaped(first) if self.marginals else first, *others]

    def log_dispersions(self) -> np.ndarray:
        """Draws of the log of the factor on every row's dispersion."""
        if self.sampled:
            return self.sampled[-1]
        return self.noise().standard_normal(self.draws) * np.sqrt(2 / self.rows)

    def group_effects(self, k: int, group: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Outputs × draws × rows for one factor, given its weights. A new group's are 0."""
        factor = self.factors[k]
        known, row = np.unique(group, return_inverse=True)
        if not (effects := factor.latent.effects):
            return np.zeros((factor.latent.expansion.outputs, self.draws, len(group)))
        is_known = (known >= 0) & (known < len(effects.mean))
        known = np.where(is_known, known, 0)
        if self.sampled_groups:
            drawn = self.sampled_groups[k][0][..., known]
        else:
            shape = effects.mean.shape[1], self.draws
            noise = np.stack(
                [self.noise(k, GROUP_EFFECTS, each).standard_normal(shape) for each in known], -1
            )
            drawn = effects.draw(known, factor.level_errors(weights), noise)
        return (drawn * is_known)[..., row]

    def group_sd(self, k: int) -> np.ndarray:
        effects = self.factors[k].latent.effects
        assert effects is not None
        return (
            self.sampled_groups[k][1]
            if self.sampled_groups
            else effects.draw_sd(self.draws, self.noise(k, GROUP_SD))
        )

    def predictors(
        self,
        table: Table,
        weights: list[np.ndarray],
        forests: np.ndarray | None = None,
        *,
        complete: bool = False,
    ) -> tuple[np.ndarray, ...]:
        """Draws of the linear predictors (outputs × draws × rows), the variance left, and the dispersion.

        Only `complete` draws have a new group's effect, and the prior variance that no weight carries.
        Training rows have `forests`, outputs × rows, from trees that never saw them, or NaN.
        """
        inputs, group, found = self.encoder.inputs(table), self.group(table), []
        for k, (factor, own) in enumerate(zip(self.factors, weights, strict=True)):
            eta, variance = (
                factor.latent.predictors(inputs, own),
                np.zeros((factor.latent.expansion.outputs, len(table))),
            )
            if complete:
                eta += self._leftover_draws(k, inputs)
            else:
                variance += factor.latent.expansion.leftover(inputs)
            if (effects := factor.latent.effects) and self.groups and group is not None:
                eta += self.group_effects(k, group, own)
                labels = table.values[:, self.groups.positions]
                drawn = (group < 0) & complete & ~np.isnan(labels).any(axis=1)
                for output in range(len(eta)) if drawn.any() else ():
                    noise = self.noise_by_site(labels[drawn], k, NEW_GROUPS, output)
                    eta[output][:, drawn] += np.sqrt(effects.prior_variance) * noise
                variance += effects.prior_variance * ((group < 0) & ~drawn)
            found.append(
                (eta, variance, factor.forest(inputs), np.full(len(eta), factor.remainder is not None))
            )
        eta, variance, forest, has_forest = map(np.concatenate, zip(*found, strict=True))
        if forests is not None:
            forest = np.where(np.isnan(forests) | ~has_forest[:, None], forest, forests)
        eta, variance = eta + forest[:, None], (variance + self.gap_variance(table, inputs))[:, None]
        dispersion = self.dispersion(table, inputs, eta[0].mean(axis=0))
        return eta + self.offsets(table, eta, np.broadcast_to(variance, eta.shape)), variance, dispersion

    def _leftover_draws(self, k: int, inputs: Inputs) -> np.ndarray:
        expansion = self.factors[k].latent.expansion
        eta = np.zeros((expansion.outputs, self.draws, len(inputs)))
        for number, part in enumerate(expansion.parts):
            if (variance := part.leftover(inputs)).any():
                output, column = divmod(part.term, expansion.width)
                noise = self.noise_by_site(inputs.u[:, part.basis.axes], k, LEFTOVER, number)
                eta[output] += noise * np.sqrt(variance) * inputs.x[:, column]
        return eta

    def given(self, table: Table, weights: list[np.ndarray], held_out: np.ndarray | None = None) -> Any:
        """The outcome's distribution under each draw of the weights: chain × draw × row.

        LOO reads a row's influence from the spread of its draws. So training rows come with `held_out`: their
        forests' values, and the share of that spread that they could influence. The rest is integrated.
        """
        eta, variance, dispersion = self.predictors(
            table, weights, None if held_out is None else held_out[:, 0].T
        )
        if held_out is not None:
            share, mean = np.nan_to_num(held_out[:, 1].T, nan=1)[:, None], eta.mean(axis=1, keepdims=True)
            variance = variance + (1 - share) * eta.var(axis=1, keepdims=True)
            eta = mean + np.sqrt(share) * (eta - mean)
        dispersion = dispersion * np.exp(self.log_dispersions()).reshape(*self.shape, 1)
        eta = eta.reshape(len(eta), *self.shape, -1)
        return self.family.given_draws(eta, np.broadcast_to(variance[:, None], eta.shape), dispersion)

    def given_everything(self, table: Table, weights: list[np.ndarray]) -> Any:
        """The outcome's distribution under each draw of all that is unknown but its noise: draws × rows."""
        eta, variance, dispersion = self.predictors(table, weights, complete=True)
        return self.family.distribution(eta, np.broadcast_to(variance, eta.shape), dispersion)
