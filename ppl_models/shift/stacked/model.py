"""What ShiftRegressor and ShiftClassifier share: a stacked law for each factor of the likelihood."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ...base.description import Sections
from ...base.mean_draws import DrawsMeans
from ...base.model import all_or_nothing
from ...core.notices import progress, warn
from ...core.threads import in_parallel, one_blas_thread, row_blocks
from ...data.columns import without_codes
from ...data.declarations import read_codes
from ...data.outcomes import as_series
from ...data.sample import Data, evidence_weights, log_exposure
from ...data.tables import Table, shuffled_rows
from ...families.base import Family
from ..base import ShiftAware
from . import draws
from .description import describe
from .factor import Factor
from .inputs import Inputs, Reader
from .labelling import most_informative
from .moments import Moments
from .outcome import Outcome

EXPERTS = pd.Index(["warped process", "plain process", "forest", "base"], dtype=object, name="expert")
SAMPLE_ROWS = 2_000  # of the target, which stand for it
CANDIDATES = 5_000


class Stacked(DrawsMeans, ShiftAware):
    """
    Attributes
    ----------
    weights_ : `expert_weights` averaged over the target rows, or over the source without any. The base's is
        the drift's share of the variance, and boosted trees count with the forest.
    relevance_ : each term's share of the warped process's inverse length scales.
    shift_ : the total variation distance between source and target, from 0 (none) to 1 (disjoint).
    unexplained_ : the held-out error, as a share of the outcome's standard deviation, on the link's scale.
    held_out_ : each training row's predictive mean, or its classes' probabilities, without its fold.
    family_, factors_ : the fitted family, and the law of each of its linear predictors.
    converged_, n_iter_ : how the optimizer of the weights and widths ended.
    """

    random_state: Any
    factors_: list[Factor]
    chains, draws = 1, 1_000
    _takes_gaps = True
    __metadata_request__fit = {"X_target": True, "y_target": True}  # noqa: RUF012

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        *,
        y_target: Any = None,
        sample_weight: Any = None,
        target_weight: Any = None,
    ) -> Self:
        """Fit to labelled source rows, for predicting rows like `X_target`. None means no shift.

        `y_target` holds any labels of `X_target`, and NaN in its other rows. They show how far the
        relation has moved. `sample_weight` and `target_weight` hold sampling weights, of any scale.
        """
        data = self._read_with_target(X, y, X_target, sample_weight, target_weight)
        rng = np.random.default_rng(self.random_state)
        data = data[shuffled_rows(data.table, data.y, rng)]
        self.shift_ = float(np.average(-np.expm1(np.minimum(data.log_ratio, 0)), weights=data.weight) + 0)
        sample, weight = data.table[:SAMPLE_ROWS], None
        if self.target_ is not None:
            rows = shuffled_rows(self.target_, None, rng)[:SAMPLE_ROWS]
            sample = self.target_[rows]
            weight = None if self.target_weight_ is None else self.target_weight_[rows] + 1e-12
        if labelled := self._labelled_target(X_target, y_target, data):
            data = _joined(data, labelled)[rng.permutation(len(data) + len(labelled))]
        self.reader_ = Reader.fit(data.table, self.design_, data.position < 0, rng)
        held = self._fit_factors(data, sample, rng)
        self._note_convergence()
        self.unexplained_ = float(np.mean([each.drift.error / each.spread for each in self._main_factors]))
        self.held_out_ = self._by_training_row(held, data)
        self.fallback_ = float(np.average(self._fallback(sample), weights=weight))
        self.draw_seed_ = int(rng.integers(2**62))
        return self

    def expert_weights(self, X: Any) -> pd.DataFrame:
        """Each expert's share in each row. The base's is `fallback`, and the others' ratios set the mean."""
        table = self._read(X)
        return pd.DataFrame(self._shares(self._fallback(table)), table.row_labels, list(EXPERTS))

    def fallback(self, X: Any) -> np.ndarray:
        """The drift's share of each row's variance, from 0 to 1, on the scale of the linear predictor."""
        return self.expert_weights(X)["base"].to_numpy()

    @property
    def weights_(self) -> pd.Series:
        return pd.Series(self._shares(np.array([self.fallback_]))[0], EXPERTS, name="weight")

    @property
    def relevance_(self) -> pd.Series:
        relevance = np.mean([factor.experts.warped.relevance for factor in self._main_factors], axis=0)
        relevance = relevance[np.argsort(self.reader_.order)][: len(self.design_.scale)] * np.isfinite(
            self.design_.scale
        )
        terms = pd.Index(self.design_.names, dtype=object, name="term")
        return pd.Series(relevance / (relevance.sum() or 1), terms, name="relevance")

    def _choose_family(self, data: Data) -> Family:
        raise NotImplementedError

    def _read_labels(self, y: pd.Series) -> np.ndarray:
        raise NotImplementedError

    def _predictors(self, moments: list[Moments], log_exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances, factors × rows, under which the family has the outcome's mean."""
        means, variances = np.array([[each.mean, each.variance] for each in moments]).swapaxes(0, 1)
        return means + self.family_.offsets(log_exposure, means, variances), variances

    def _law(self, moments: list[Moments], log_exposure: np.ndarray) -> Any:
        """The outcome's distribution, given each factor's moments."""
        raise NotImplementedError

    def _expected(self, law: Any) -> np.ndarray:
        raise NotImplementedError

    def _expected_given(self, etas: np.ndarray) -> np.ndarray:
        """For linear predictors that are factors × draws × rows."""
        raise NotImplementedError

    @property
    def _main_factors(self) -> list[Factor]:
        return self.factors_

    def _labelled_target(self, X_target: Any, y_target: Any, source: Data) -> Data | None:
        """Their `position` is −1."""
        if y_target is None:
            return None
        if X_target is None:
            raise ValueError("y_target labels the rows of X_target, so it needs X_target.")
        target = self._read(X_target, "X_target")
        labels = as_series(y_target, target, "y_target")
        if isinstance(missing := vars(self)["missing"], Mapping) and self.outcome_name_ not in target.names:
            codes = read_codes(missing, target.names, self.outcome_name_)
            labels = without_codes(labels, codes.get(self.outcome_name_, ()))
        if not len(rows := np.flatnonzero(labels.notna())):
            return None
        table, group = target[rows], None
        if self.groups_ and source.group is not None:
            group = self.groups_.codes(table)
            new = table.values[group < 0][:, self.groups_.positions]
            group[group < 0] = source.group.max() + 1 + np.unique(new, axis=0, return_inverse=True)[1]
        y, offset = self._read_labels(labels.iloc[rows]), log_exposure(table, self.exposure_position_)
        return Data(table, y, np.ones(len(y)), offset, group, np.zeros(len(y)), np.full(len(y), -1))

    def _fit_factors(self, data: Data, target: Table, rng: np.random.Generator) -> list[Moments]:
        """Returns each factor's held-out moments in all the rows."""
        family, weight = self._choose_family(data), evidence_weights(data.weight)
        family = family if self.exposure_position_ is None else family.with_exposure(data.offset)
        inputs = self.reader_(data.table, self.design_, data.position < 0)
        parts = list(enumerate(family.factors(data.y)))
        self.factors_, held, (means, variances) = [], list[Moments](), np.zeros((2, len(parts), len(data)))
        # The last comes first, since the chance of a zero sets the offset of the amounts.
        with progress(parts[::-1], type(self).__name__) as steps:
            for k, (part, rows, y) in steps:
                offset = family.offsets(data.offset, means, variances)[k, rows]
                group = None if data.group is None else data.group[rows]
                outcome = Outcome(part, y, weight[rows], offset, group)
                own, imputer = inputs if len(rows) == len(data) else inputs[rows], self.reader_.warped.imputer
                factor, moments = Factor.fit(own, outcome, imputer, self.shift_, rng)
                if None in family.factor_labels[k : k + 1]:
                    factor = factor.levelled(own, outcome)
                held.insert(0, _in_all_rows(factor, moments, rows, inputs))
                means[k], variances[k] = held[0].mean, held[0].variance
                if len(known := np.flatnonzero(data.position[rows] < 0)):
                    factor = factor.with_labels(
                        own[known], outcome[known], moments[known], self._inputs(target)
                    )
                self.factors_.insert(0, factor)
        self.family_ = family.with_factors([factor.stack.family for factor in self.factors_])
        return held

    def _note_convergence(self) -> None:
        self.converged_ = all(factor.stack.converged for factor in self.factors_)
        self.n_iter_ = max(factor.stack.iterations for factor in self.factors_)
        if not self.converged_:
            name = type(self).__name__
            warn(f"{name}'s weights and widths stopped short of their optimum.", ConvergenceWarning)

    def _by_training_row(self, held: list[Moments], data: Data) -> np.ndarray:
        """A copy of a row gets its original's prediction. A row of weight 0 was never seen."""
        law = self.family_.distribution(*self._predictors(held, data.offset), held[0].dispersion)
        expected = self._expected(law)
        is_source, table = data.position >= 0, self.training_
        result = np.full((len(table), *expected.shape[1:]), np.nan)
        result[data.position[is_source]] = expected[is_source]
        if is_source.sum() < len(table):
            result = result[self._originals()]
            if len(unseen := np.flatnonzero(np.isnan(result.reshape(len(table), -1)[:, 0]))):
                result[unseen] = self._expected(self._distribution(table[unseen]))
        return result

    def _distribution(self, table: Table) -> Any:
        moments = self._with_new_levels(table)
        return self._law(moments, log_exposure(table, self.exposure_position_))

    def _with_new_levels(self, table: Table) -> list[Moments]:
        """The moments, where a level that training did not have makes a row novel."""
        unseen = self._unseen_level_variance(
            table,
            lambda rows: np.array([each.mean for each in self._moments(rows)[: len(self._main_factors)]]),
        )
        return [replace(each, novelty=each.novelty + unseen) for each in self._moments(table)]

    def _moments(self, table: Table) -> list[Moments]:
        def block(rows: slice) -> list[Moments]:
            inputs = self._inputs(table[rows])
            return [replace(factor(inputs, group[rows]), log_weight=ratio[rows]) for factor in self.factors_]

        group, ratio = self._group_codes(table), self._log_weight(table)
        rows = row_blocks(len(table), len(self.reader_.order) + 100, 600_000)
        return [Moments.joined(each) for each in zip(*in_parallel(block, rows), strict=True)]

    def _inputs(self, table: Table) -> Inputs:
        return self.reader_(table, self.design_, np.ones(len(table), bool))

    def _group_codes(self, table: Table) -> np.ndarray:
        return self.groups_.codes(table) if self.groups_ else np.full(len(table), -1)

    @one_blas_thread()
    def _fallback(self, table: Table) -> np.ndarray:
        pairs = zip(self._main_factors, self._moments(table), strict=False)
        return np.mean([factor.drift_share(moments) for factor, moments in pairs], axis=0)

    def _mean_draws(self, table: Table) -> np.ndarray:
        def block(rows: slice) -> np.ndarray:
            inputs, etas = self._inputs(table[rows]), []
            for k, factor in enumerate(self.factors_):
                own = draws.Rows(inputs, moments[k][rows], group[rows], keys[rows])
                deviations = draws.deviations(factor, own, [self.draw_seed_, k], self.draws)
                predictor = means[k, rows], variances[k, rows], own.moments.dispersion
                etas.append(draws.centred(factor.stack.family, deviations, *predictor))
            return self._expected_given(np.array(etas))

        moments, group = self._with_new_levels(table), self._group_codes(table)
        keys = self.groups_.keys_of(table) if self.groups_ else np.zeros(len(table), np.uint64)
        means, variances = self._predictors(moments, log_exposure(table, self.exposure_position_))
        return np.hstack(in_parallel(block, row_blocks(len(table), self.draws, 2_000_000)))[None]

    def _shares(self, fallback: np.ndarray) -> np.ndarray:
        """Rows × EXPERTS. The boosted trees count with the forest."""
        warped, plain, forest, boosted, _ = np.mean(
            [factor.stack.weights for factor in self._main_factors], axis=0
        )
        shares = np.array([warped, plain, forest + boosted])
        return np.column_stack([np.outer(1 - fallback, shares / shares.sum()), fallback])

    @one_blas_thread()
    def _suggest_labels(self, X: Any, count: int) -> np.ndarray:
        table = self._read(X)
        rows = shuffled_rows(table, None, np.random.default_rng(self.random_state))[: max(CANDIDATES, count)]
        table, spreads = table[rows], []
        inputs = self._inputs(table)
        for factor, moments in zip(self._main_factors, self._moments(table), strict=False):
            drift = factor.labelled or factor.unlabelled(inputs, share=1.0)
            spread = drift.spread(inputs.warped, moments.mean)
            spreads.append(spread / np.sqrt(np.median(factor.noise(moments))))
        return rows[most_informative(np.hstack(spreads), count)]

    def _drift_effect(self, table: Table) -> tuple[np.ndarray, int]:
        """What target labels add to the rows' means, and how many labels there were."""
        if not (labels := max(factor.labels for factor in self.factors_)):
            return np.zeros(len(table)), 0
        as_source = self.reader_(table, self.design_, np.zeros(len(table), bool))
        before = [replace(factor, labelled=None)(as_source) for factor in self.factors_]
        after = [factor(self._inputs(table)) for factor in self.factors_]
        offset = log_exposure(table, self.exposure_position_)
        was, now = (self._expected(self._law(moments, offset)) for moments in (before, after))
        return now - was, labels

    def _description(self) -> Sections:
        return describe(self)

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]:
        return {"weight": self.weights_, "relevance": self.relevance_, "shift": self.shift_}


def _in_all_rows(factor: Factor, held: Moments, rows: np.ndarray, inputs: Inputs) -> Moments:
    """A factor's held-out moments in its own `rows`, and its predictions of the others."""
    if not len(others := np.delete(np.arange(len(inputs)), rows)):
        return held
    return Moments.joined([held, factor(inputs[others])])[np.argsort(np.append(rows, others))]


def _joined(source: Data, target: Data) -> Data:
    """The table has the target's columns, which add any new levels to the source's."""
    labels = source.table.row_labels.append(target.table.row_labels)
    table = replace(target.table, values=np.vstack([source.table.values, target.table.values]), index=labels)
    names = ("y", "weight", "offset", "group", "log_ratio", "position")
    pairs = {name: (getattr(source, name), getattr(target, name)) for name in names}
    parts: Any = {name: None if pair[0] is None else np.concatenate(pair) for name, pair in pairs.items()}
    return Data(table, **parts)
