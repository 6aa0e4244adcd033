"""What the Bayesian regressor and classifier share: the fit, and answers in the user's units."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ...base.description import Sections
from ...base.mean_draws import DrawsMeans, require_few_draws
from ...core.notices import listed, warn
from ...core.options import check_choice, check_count
from ...core.threads import one_blas_thread, row_blocks
from ...data.sample import Data, evidence_weights
from ...data.tables import Table, shuffled_rows
from ...families.base import Family
from ...inference.draws import Draws
from ...inference.laplace import Laplace
from ...shift.base import ShiftAware
from ...terms.features import BLOCK_ROWS, Inputs
from .answers.coefficients import Term, Values
from .answers.description import covariate_weights, crowded_categories, described_parts
from .answers.effects import Effects
from .answers.equations import sections
from .answers.slopes import variation_probability
from .fitting.specification import read_periods, read_priors, read_rules, time_of
from .fitting.terms import constant_lines
from .fitting.training import Training, train
from .model.encoding import Encoder
from .model.law import Law
from .model.priors import VAGUE_VARIANCE, LogPrior, log_prior, stand_in_variance, with_priors

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

MIN_EVENTS = 10  # of special outcomes, for their chance to depend on the columns
TUNING_ROWS = 20  # held-out rows also chose the parts, the priors and the tails, which flatters a small table


class BayesianPersonalized(Effects, ShiftAware, DrawsMeans):
    _takes_gaps = True
    vary: Mapping[str, Sequence[str]] | bool | None
    periodic: Mapping[str, float] | None
    priors: Mapping[str, Any] | None
    nonlinear: bool
    inference: str
    draws: int
    chains: int
    random_state: Any

    @one_blas_thread()
    def coefficients(self, X: Any) -> pd.DataFrame:
        """Each row's coefficients. If X has no predictors, the intercept is that of the lines."""
        return self._by_rows(X, lambda law, values: [each.mean(law)[:, None] for each in values])[0]

    @one_blas_thread()
    def coefficient_interval(self, X: Any, confidence: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper bounds of each coefficient's credible interval, shaped like `coefficients`."""
        _, lower, upper = self._by_rows(X, lambda law, values: self._estimates(values, confidence))
        return lower, upper

    @one_blas_thread()
    def coefficient_draws(self, X: Any) -> "xr.DataArray":
        """Posterior draws of `coefficients`, joint over rows and terms: chain × draw × row × term."""
        import xarray as xr

        (table, whole), terms = self._read_covariates(X), self._terms()
        law = self.law_
        require_few_draws(law.draws, len(table) * len(terms))
        weights, draws = law.weights(), np.empty((len(terms), law.draws, len(table)))
        for t, values in enumerate(self._values(table, whole, terms)):
            draws[t] = values.draws(law, weights[values.term.factor])
        labels = {"chain": np.arange(law.shape[0]), "draw": np.arange(law.shape[1])}
        labels |= {"row": table.row_labels.to_numpy(), "term": np.array([term.name for term in terms])}
        shaped = np.moveaxis(draws, 0, -1).reshape(*law.shape, len(table), -1)
        return xr.DataArray(shaped, labels, list(labels), name="coefficient")

    def without_remainder(self) -> Self:
        """The model that `nonlinear=False` would have fitted: its intercepts follow the covariates alone."""
        check_is_fitted(self)
        lines = copy.copy(self)
        lines.nonlinear, lines.law_, lines.sigma_ = False, self.law_.lines(), self.sigma_of_lines_
        return lines

    def to_pymc(self) -> "pm.Model":
        """The model whose posterior the fit approximates, in the user's units."""
        from .model.pymc_model import build

        names = [term.name for term in self._terms() if not term.factor]
        return build(self.law_, self._training_data(), self.outcome_name_, names, self._named_priors())

    @property
    def family_(self) -> Family:
        check_is_fitted(self)
        return self.law_.family

    @property
    def variation_probability_(self) -> pd.Series:
        values = {term.name: variation_probability(self.law_, term) for term in self._terms()}
        return pd.Series(values, name="variation_probability")

    @property
    def covariate_weights_(self) -> pd.Series:
        check_is_fitted(self)
        return pd.Series(self.total_effects_, self.covariate_names_, name="weight", copy=True)

    @property
    def remainder_share_(self) -> float:
        check_is_fitted(self)
        return self.law_.factors[0].share

    @property
    def parts_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return described_parts(self.law_, self._terms(), self.training_.names)

    @property
    def posterior_(self) -> Draws:  # type: ignore[override]
        from .answers.draws import posterior

        check_is_fitted(self)
        return posterior(
            self.law_,
            self._terms(),
            self._priors(self.law_.encoder, self.law_.whole),
            self.sigma_ if self.family_.link_name == "identity" else None,
            self.stats_,
            self._group_labels(),
        )

    def _family(self, data: Data) -> Family:
        raise NotImplementedError

    def _fit(self, data: Data) -> None:
        check_choice("nonlinear", self.nonlinear, (True, False))
        check_choice("inference", self.inference, ("laplace", "nuts"))
        shape = check_count("chains", self.chains, 1), check_count("draws", self.draws, 4)
        rng = np.random.default_rng(self.random_state)
        family, seed = self._family(data), int(rng.integers(2**31))
        family = family if self.exposure_position_ is None else family.with_exposure(data.offset)
        # The posterior follows from the rows alone. The seed only moves its draws and the forest.
        data = data[shuffled_rows(data.table, data.y, np.random.default_rng(0))]
        periods = read_periods(self.periodic, data.table, self.covariate_positions_)
        encoder = Encoder.fit(data.table, self.design_, self.covariate_positions_, periods)
        names, inputs = self.design_.coefficient_names, encoder.inputs(data.table)
        priors = {
            index: log_prior(names[index % len(names)], dist)
            for index, dist in self._priors(encoder, family).items()
        }

        trained = self._train_factors(data, inputs, family, encoder, _stand_ins(priors, family, encoder), rng)
        factors, rows = tuple(each.factor for each in trained), float(evidence_weights(data.weight).sum())
        law = Law(family, factors, encoder, self.groups_, self.exposure_position_, rows, shape, seed)
        self.law_ = replace(law, optimism=1 + TUNING_ROWS / (rows + TUNING_ROWS))
        self.for_loo_, self.stats_ = self._held_out_by_row(trained), dict[str, np.ndarray]()
        self.n_iter_, self.converged_ = trained[0].rounds, all(each.fit.converged for each in trained)
        if self.inference == "nuts":
            self._sample([each.fit for each in trained], rng)
        elif priors:
            self._apply_priors(priors)
        self.law_ = self.law_ if self.nonlinear else self.law_.lines()

        some = data[:500]  # the rows are shuffled, and an average needs no more
        self.sigma_ = self._sigma(self.law_, some)
        self.sigma_of_lines_ = self._sigma(self.law_.lines(), some) if self.remainder_share_ else self.sigma_
        self.total_effects_ = covariate_weights(self.law_, inputs, self.covariate_positions_)
        self._warn(trained[0].overdispersion)

    def _train_factors(
        self,
        data: Data,
        inputs: Inputs,
        family: Family,
        encoder: Encoder,
        with_priors: dict[int, float],
        rng: np.random.Generator,
    ) -> list[Training]:
        """The last comes first, since the chance of a zero sets the offset of the amounts."""
        sequence, group = time_of(data.table), self._named_position(data.table, "groups")
        moments, trained = np.zeros((2, family.outputs, len(data))), list[Training]()
        for k, (own, rows, y) in reversed(list(enumerate(family.factors(data.y)))):
            is_reported = family.factor_labels[k] is not None
            is_searched = is_reported or y.sum() >= MIN_EVENTS
            rules = read_rules(self.vary, data.table, encoder, group, own.outputs)
            rules = replace(rules, is_searched=is_searched, has_forest=is_searched and bool(self.nonlinear))
            training = train(
                replace(data[rows], y=y, offset=family.offsets(data.offset, *moments)[k, rows]),
                inputs if len(rows) == len(data) else inputs[rows],
                own,
                constant_lines(self.design_, own.outputs, is_reported, is_searched, {} if k else with_priors),
                encoder,
                rules if is_reported else replace(rules, specified=()),
                None if sequence is None else sequence[rows],
                rng,
            )
            if k and self.exposure_position_ is not None:
                moments[:, k : k + 1] = training.factor.latent.moments(inputs, data.group)
            trained.insert(0, training)
        return trained

    def _held_out_by_row(self, trained: list[Training]) -> np.ndarray:
        """Training rows × 2 × outputs, as `Law.given` takes it."""
        by_factor = []
        for each in trained:
            by_factor.append(np.full((len(self.outcome_), *each.held_out.shape[1:]), np.nan))
            by_factor[-1][each.position] = each.held_out
        return np.concatenate(by_factor, axis=-1)[self._originals()]

    def _warn(self, overdispersion: float) -> None:
        if not self.converged_ and self.inference == "nuts":
            warn(
                "The chains cannot be shown to have mixed. Use two or more chains, and more draws.",
                ConvergenceWarning,
            )
        elif not self.converged_:
            warn("The parts' sizes did not settle, so the intervals may be off.", ConvergenceWarning)
        if overdispersion > 1:
            warn(
                f"{self.outcome_name_!r} varies {overdispersion:.1f} times as much as the "
                f"{self.law_.factors[0].family.name} family allows, so its predictive intervals are too "
                "narrow. The coefficients' intervals allow for that. "
                'For both, pass family="negativebinomial".'
            )
        if crowded := [self.training_.names[j] for j in crowded_categories(self.law_)]:
            warn(
                f"{listed(crowded)} has more levels than the model has room for. The rarest get the pooled "
                "effect, with wide intervals. As `groups=`, a column can have any number."
            )

    def _description(self) -> Sections:
        return sections(
            self.law_, self._terms(), self.training_.names, self.outcome_name_, self._named_priors()
        )

    def _group_labels(self) -> list[str]:
        """By their codes. Without the training rows, only those codes are known."""
        effects = [each.latent.effects for each in self.law_.factors if each.latent.effects]
        labels = np.arange(max((len(each.mean) for each in effects), default=0)).astype(str).astype(object)
        if self.groups_ and self.has_rows:
            codes, first = np.unique(self.groups_.codes(self.training_), return_index=True)
            known = (codes >= 0) & (codes < len(labels))
            cells = self.training_[first[known]].select(self.groups_.positions).to_frame()
            labels = "row " + labels
            labels[codes[known]] = [", ".join(map(str, row)) for row in cells.to_numpy()]
        return labels.tolist()

    def _named_priors(self) -> dict[str, Any]:
        terms = self._terms()
        return {
            terms[index].name: dist
            for index, dist in self._priors(self.law_.encoder, self.law_.whole).items()
        }

    def _priors(self, encoder: Encoder, family: Family) -> dict[int, Any]:
        outputs = family.outputs - len(family.factor_labels) + 1
        return read_priors(self.priors, self.training_, encoder, outputs)

    def _apply_priors(self, densities: dict[int, Any]) -> None:
        first, terms = self.law_.factors[0], [self._terms()[index] for index in densities]
        averages, design = (
            [Values.average(first, term) for term in terms],
            np.zeros((len(terms), len(first.averages))),
        )
        for row, each in zip(design, averages, strict=True):
            row[each.places] = each.design[0]
        named = {term.name: densities[term.index] for term in terms}
        variances = first.latent.expansion.prior_variances
        stand_ins = [
            (term.source >= 0) / (variances[term.index] * term.loadings[term.index] ** 2) for term in terms
        ]
        shifts = np.array([term.shift for term in terms])
        latent, marginals = with_priors(first.latent, design, shifts, named, np.array(stand_ins))
        factors = (replace(first, latent=latent), *self.law_.factors[1:])
        self.law_ = replace(self.law_, factors=factors, marginals=marginals)

    def _sample(self, fits: list[Laplace], rng: np.random.Generator) -> None:
        from ...inference.sampler import mixed
        from .fitting.nuts import sampled

        self.law_, self.stats_ = sampled(self.law_, fits, self.to_pymc(), self.training_.names, rng)
        self.converged_ = mixed(self.law_.weights()[0].reshape(*self.law_.shape, -1), self.stats_)

    def _sigma(self, law: Law, data: Data) -> float | None:
        return None

    def _distribution(self, table: Table) -> Any:
        law = self.law_
        means, variances, dispersion = law.moments(table)
        variances += self._unseen_level_variance(
            table, lambda rows: law.moments(rows)[0][: law.factors[0].latent.expansion.outputs]
        )
        return law.family.distribution(means, variances, dispersion)

    @one_blas_thread()
    def _likelihood(self, rows: Any) -> Any:
        return self.law_.given(self.training_[rows], self.law_.weights(), self.for_loo_[rows])

    def _mean_draws(self, table: Table) -> np.ndarray:
        dist = self.law_.given_everything(table, self.law_.weights())
        if self.law_.factors[0].latent.expansion.outputs > 1:
            return np.moveaxis(dist.probabilities(), 0, -1).reshape(*self.law_.shape, len(table), -1)
        return dist.mean().reshape(*self.law_.shape, -1)

    def _prior_draws(self, with_outcomes: bool) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        from .answers.draws import prior_draws

        priors = self._priors(self.law_.encoder, self.law_.whole)
        return prior_draws(self.law_, self._terms(), priors, self.training_ if with_outcomes else None)

    def _values(self, table: Table, whole: bool, terms: list[Term]) -> list[Values]:
        """Only rows that have their predictors, `whole` ones, get the remainder in their intercept."""
        inputs = self.law_.encoder.inputs(table)
        factors, group = self.law_.factors, self.law_.group(table)
        forests = [factor.forest(inputs) if whole else None for factor in factors]
        return [
            Values.in_rows(factors[term.factor], term, inputs, forests[term.factor], group) for term in terms
        ]

    def _by_rows(self, X: Any, answer: Any) -> list[pd.DataFrame]:
        """`answer` gives each term's rows × results. Returns a frame of rows × terms for each result."""
        (table, whole), terms = self._read_covariates(X), self._terms()
        blocks = row_blocks(len(table), len(terms), 20 * BLOCK_ROWS)
        found = np.concatenate(
            [answer(self.law_, self._values(table[rows], whole, terms)) for rows in blocks], axis=1
        )
        return [pd.DataFrame(each, table.row_labels, [term.name for term in terms]) for each in found.T]


def _stand_ins(priors: dict[int, LogPrior], family: Family, encoder: Encoder) -> dict[int, float]:
    """By term. A normal likelihood, or an intercept, needs no prior until the user's is applied."""
    scales, variances = encoder.design.scale, dict.fromkeys(priors, VAGUE_VARIANCE)
    for index, prior in priors.items():
        if family.link_name != "identity" and (column := index % (len(scales) + 1)) < len(scales):
            variances[index] = stand_in_variance(prior, 1 / scales[column])
    return variances
