"""The whole fitted model: every prediction and every posterior draw comes from here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.threads import in_parallel, row_blocks
from ...data.groups import Groups
from ...data.sample import log_exposure
from ...data.tables import Table
from ...families.base import Family
from ...terms.features import BLOCK_ROWS, Inputs
from .encoding import Encoder
from .factor import Factor
from .priors import Marginals


@dataclass(frozen=True, eq=False)
class Law:
    """`family` joins the factors. The first factor has the exposure, the dispersion and the user's priors.

    Draws are computed from `seed` when they are needed, unless NUTS has `sampled` them: then it holds each
    factor's weights, and last the log of the factor on the dispersion. New rows' dispersion is `optimism`
    times the fitted one.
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
            block, found = table[rows], []
            inputs, group = self.encoder.inputs(block), self.group(block)
            for factor, offset in zip(self.factors, self.offsets(block), strict=True):
                mean, variance, dispersion = factor.moments(inputs, group, offset)
                found.append((mean, variance + self.blur(factor, block, inputs), dispersion))
            means, variances, dispersions = zip(*found, strict=True)
            return [np.vstack(means), np.vstack(variances), dispersions[0] * self.optimism]

        blocks = in_parallel(of_block, row_blocks(len(table), 1, BLOCK_ROWS))
        means, variances, dispersion = (np.concatenate(each, axis=-1) for each in zip(*blocks, strict=True))
        return means, variances, dispersion

    def group(self, table: Table) -> np.ndarray | None:
        return self.groups.codes(table) if self.groups else None

    def offsets(self, table: Table) -> list[np.ndarray]:
        return [log_exposure(table, None if k else self.exposure) for k in range(len(self.factors))]

    def blur(self, factor: Factor, table: Table, inputs: Inputs) -> np.ndarray:
        """Outputs × rows: the variance that missing predictors leave."""
        expansion, gaps = factor.latent.expansion, self.encoder.has_gaps(table)
        blur = np.zeros((expansion.outputs, len(table)))
        if gaps.any():
            theta = expansion.coefficients(inputs, factor.latent.mean)[gaps].reshape(
                gaps.sum(), expansion.outputs, -1
            )
            blur[:, gaps] = [
                self.encoder.blur(table[gaps], slopes[:, :-1]) for slopes in theta.swapaxes(0, 1)
            ]
        return blur

    def noise(self, *key: int) -> np.random.Generator:
        """The same key gives the same draws in every call, so that all answers are from one joint sample."""
        return np.random.default_rng([self.seed, len(key), *key])

    def weights(self, factor: int) -> np.ndarray:
        """Draws × the factor's weights."""
        if self.sampled:
            return self.sampled[factor]
        latent = self.factors[factor].latent
        weights = (
            latent.mean + self.noise(factor).standard_normal((self.draws, len(latent.mean))) @ latent.root.T
        )
        return self.marginals.reshaped(weights) if self.marginals and not factor else weights

    def log_dispersions(self) -> np.ndarray:
        """Draws of the log of the factor on every row's dispersion."""
        if self.sampled:
            return self.sampled[-1]
        return self.noise().standard_normal(self.draws) * np.sqrt(2 / self.rows)

    def predictors(
        self,
        table: Table,
        weights: list[np.ndarray],
        rng: np.random.Generator,
        held_out: np.ndarray | None = None,
    ) -> tuple[np.ndarray, ...]:
        """Draws of the linear predictors, outputs × draws × rows; their further variance; the dispersion."""
        inputs, group, found = self.encoder.inputs(table), self.group(table), []
        forests = self.forests(inputs, held_out)
        for factor, own, offset, forest in zip(
            self.factors, weights, self.offsets(table), forests, strict=True
        ):
            mean, draws, variance = factor.latent.draw(inputs, group, own, rng)
            draws += (forest + offset)[:, None]
            dispersion = factor.dispersion(inputs, (mean + forest + offset)[0])
            found.append((draws, (variance + self.blur(factor, table, inputs))[:, None], dispersion))
        etas, blurs, dispersions = zip(*found, strict=True)
        return np.vstack(etas), np.vstack(blurs), dispersions[0] * self.optimism

    def forests(self, inputs: Inputs, held_out: np.ndarray | None) -> list[np.ndarray]:
        """Each factor's. Training rows have `held_out` values, from trees that never saw them, or NaN."""
        forests = [factor.forest(inputs) for factor in self.factors]
        if held_out is None:
            return forests
        parts = np.split(held_out.T, np.cumsum([len(forest) for forest in forests]))
        return [
            np.where(np.isnan(own) | (factor.remainder is None), forest, own)
            for factor, forest, own in zip(self.factors, forests, parts, strict=False)
        ]

    def given(
        self,
        table: Table,
        weights: list[np.ndarray],
        rng: np.random.Generator,
        held_out: np.ndarray | None = None,
    ) -> Any:
        """The outcome's distribution under each draw of the weights: chain × draw × row.

        LOO reads a row's influence from the spread of its draws. So training rows come with `held_out`: their
        forests' values, and the share of that spread that they could influence. The rest is integrated.
        """
        eta, blur, dispersion = self.predictors(
            table, weights, rng, None if held_out is None else held_out[:, 0]
        )
        if held_out is not None:
            share, mean = np.nan_to_num(held_out[:, 1].T, nan=1)[:, None], eta.mean(axis=1, keepdims=True)
            blur = blur + (1 - share) * eta.var(axis=1, keepdims=True)
            eta = mean + np.sqrt(share) * (eta - mean)
        dispersion = dispersion * np.exp(self.log_dispersions()).reshape(*self.shape, 1)
        eta = eta.reshape(len(eta), *self.shape, -1)
        return self.family.given_draws(eta, np.broadcast_to(blur[:, None], eta.shape), dispersion)
