"""Whether an effect differs, for whom, and by how much."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ....core.notices import listed
from ....core.options import check_choice
from ....core.threads import one_blas_thread
from ....data.tables import Table
from ....families.distributions import tail_probability
from ...base import PerRowModel
from ..model.law import Law
from .coefficients import Term, Values, terms_of
from .margins import marginal_effects
from .slopes import effect_in_rows, variation_probability

COLUMNS = ["estimate", "lower", "upper"]
MAX_LEVELS, QUANTILES = 12, 4  # a number with more values than the first is cut into the second
GRID = 40
CELL_ROWS = 1500  # over which an effect is averaged where a covariate is set
MAX_ROWS = 30_000


class Effects(PerRowModel):
    """Each method takes `confidence`, and a `scale`.

    "link" gives the coefficients themselves, which with an identity link are in the outcome's units. "ratio"
    gives their exponentials: rate ratios or odds ratios. "outcome" gives the average change in the outcome's
    mean, or in a class's probability, along each row's line,
    for each unit of a predictor or from its first level.
    """

    law_: Law

    @one_blas_thread()
    def summary(self, confidence: float = 0.9, scale: str = "link") -> pd.DataFrame:
        """Each coefficient's average over the training rows, and the probability that it varies."""
        check_is_fitted(self)
        law, terms = self.law_, self._reported(scale)
        if scale == "outcome":
            found = self.effects(confidence=confidence, scale=scale).to_numpy()
        else:
            averages = [Values.average(law.factors[term.factor], term) for term in terms]
            found = np.vstack(self._estimates(averages, confidence, scale))
        frame = pd.DataFrame(found, pd.Index([term.name for term in terms], name="term"), COLUMNS)
        return frame.assign(variation_probability=[variation_probability(law, term) for term in terms])

    @one_blas_thread()
    def effects(
        self, X: Any = None, by: Any = None, confidence: float = 0.9, scale: str = "link"
    ) -> pd.DataFrame:
        """Each coefficient averaged over X, or the training rows, within each level of the columns `by`.

        A number with many values is cut at its quartiles.
        """
        table, weight = self._population(X, MAX_ROWS, scale)
        if isinstance(by, pd.Series | np.ndarray) and len(by) > self.n_features_in_:
            raise ValueError("by takes the names of columns, and not their values.")
        columns: list[Any] = [] if by is None else [by] if np.isscalar(by) else list(by)
        if unknown := [each for each in columns if isinstance(each, str) and each not in table.names]:
            raise ValueError(f"by names {listed(unknown)}, but the model has {listed(table.names, 20)}.")
        keys = [_levels(table, table.position(each)) for each in columns] or [np.zeros(len(table))]
        grouped = pd.Series(weight).groupby(keys, observed=True)
        shares = (grouped.ngroup().to_numpy() == np.arange(grouped.ngroups)[:, None]) * weight
        frame = self._by_cells(
            table, shares / shares.sum(axis=1, keepdims=True), grouped.size().index, confidence, scale
        )
        return frame if columns else frame.droplevel(1)

    @one_blas_thread()
    def effect_curve(
        self, covariate: str | int, X: Any = None, confidence: float = 0.9, scale: str = "link"
    ) -> pd.DataFrame:
        """Each coefficient with one covariate set to each of its values in turn, averaged over the others."""
        table, weight = self._population(X, CELL_ROWS // 3, scale)
        j, everything = self._covariate_position(covariate), self._population(X, MAX_ROWS, scale)[0]
        column, values = table.columns[j], pd.Series(everything.values[:, j]).dropna()
        grid = np.sort(values.value_counts().index[: 2 * GRID])
        if column.kind != "category" and values.nunique() > GRID:
            grid = np.linspace(values.quantile(0.005), values.quantile(0.995), GRID)
        stacked = _stacked([table.with_values({j: value}) for value in grid])
        shares = np.kron(np.eye(len(grid)), weight / weight.sum())
        frame = self._by_cells(stacked, shares, pd.Index(list(column.decode(grid))), confidence, scale)
        return frame.rename_axis(["term", "value"])

    @one_blas_thread()
    def contrast(
        self,
        term: str,
        first: Mapping[str, Any],
        second: Mapping[str, Any],
        X: Any = None,
        confidence: float = 0.9,
        scale: str = "link",
    ) -> pd.Series | pd.DataFrame:
        """A coefficient where covariates have the `first` values, less where they have the `second`.

        It is averaged over the other covariates of X or the training rows. A column with several
        coefficients, such as a category of three levels, gives a row for each.
        """
        if not all(
            isinstance(each, Mapping) and all(map(pd.api.types.is_scalar, each.values()))
            for each in (first, second)
        ):
            raise ValueError(
                "contrast takes two dictionaries of single values, such as {'sex': 'F'} and {'sex': 'M'}."
            )
        table, weight = self._population(X, CELL_ROWS, scale)
        settings = [dict(self._setting(*each) for each in values.items()) for values in (first, second)]
        stacked, shares = (
            _stacked([table.with_values(each) for each in settings]),
            np.kron([[1, -1]], weight / weight.sum()),
        )
        terms = named_terms(self._reported(scale), term, table)
        frame = self._by_cells(stacked, shares, pd.Index([""]), confidence, scale, terms).droplevel(1)
        return frame.iloc[0] if len(frame) == 1 else frame

    def _terms(self) -> list[Term]:
        check_is_fitted(self)
        return terms_of(self.law_, getattr(self, "classes_", ()))

    def _reported(self, scale: str) -> list[Term]:
        check_choice("scale", scale, ("link", "ratio", "outcome"))
        terms = self._terms()
        if scale == "ratio" and not self.law_.whole.ratio_name:
            raise ValueError(
                "scale='ratio' needs a log or logit link. These coefficients are in the outcome's units."
            )
        return [term for term in terms if scale != "outcome" or (term.source >= 0 and not term.factor)]

    def _population(self, X: Any, most: int, scale: str) -> tuple[Table, np.ndarray]:
        """X or the training rows with their sampling weights, or `most` rows that stand for them."""
        check_is_fitted(self)
        if isinstance(X, str):
            raise ValueError(f"X must be a table of rows. To split the effects by a column, pass by={X!r}.")
        if X is None:
            data = self._training_data()
            table, weight = data.table, data.weight
        else:
            table = self._read(X) if scale == "outcome" else self._read_covariates(X)[0]
            weight = np.ones(len(table))
        if len(table) <= most:
            return table, weight
        return _systematic_sample(table, weight, self.covariate_positions_, most)

    def _read_covariates(self, X: Any) -> tuple[Table, bool]:
        """The rows, which need no other columns, and whether they have any values of predictors."""
        others = [j for j in range(self.n_features_in_) if j not in self.covariate_positions_]
        table, predictors = self._read(X, optional=others), [j for j in others if j in self.design_.positions]
        return table, not predictors or not np.isnan(table.values[:, predictors]).all()

    def _covariate_position(self, name: str | int) -> int:
        if (j := self.training_.position(name)) not in self.covariate_positions_:
            raise ValueError(
                f"{name!r} is no covariate. The covariates are {listed(self.covariate_names_, 20)}."
            )
        return j

    def _setting(self, name: str, value: Any) -> tuple[int, float]:
        column = self.training_.columns[j := self._covariate_position(name)]
        read, [code] = column.encode(pd.Series([value]))
        if read.levels != column.levels:
            raise ValueError(
                f"Column {name!r} has no level {value!r}. Its levels are {listed(column.levels, 20)}."
            )
        return j, code

    def _by_cells(
        self,
        table: Table,
        shares: np.ndarray,
        labels: pd.Index,
        confidence: float,
        scale: str,
        terms: list[Term] | None = None,
    ) -> pd.DataFrame:
        law, terms = self.law_, terms or self._reported(scale)
        if scale == "outcome":
            found = marginal_effects(law, terms, table, shares, confidence)
        else:
            inputs = law.encoder.inputs(table)
            values = [effect_in_rows(law, term, table, inputs).combined(shares) for term in terms]
            found = self._estimates(values, confidence, scale)
        names = pd.Index([term.name for term in terms], name="term").repeat(len(labels))
        cells = labels[np.tile(np.arange(len(labels)), len(terms))]
        levels = [pd.Index(list(cells.get_level_values(k)), name=name) for k, name in enumerate(cells.names)]
        return pd.DataFrame(
            np.vstack([np.empty((0, 3)), *found]), pd.MultiIndex.from_arrays([names, *levels]), COLUMNS
        )

    def _estimates(self, values: list[Values], confidence: float, scale: str = "link") -> list[np.ndarray]:
        """For each, its values × the estimate and the two bounds."""
        law, tail, found = self.law_, tail_probability(confidence), []
        # Under NUTS or the user's priors, intervals have no closed form.
        weights = law.weights() if law.marginals or law.sampled else None
        for each in values:
            mean = each.mean(law)
            if weights:
                bounds = np.quantile(each.draws(law, weights[each.term.factor]), [tail, 1 - tail], axis=0)
            else:
                bounds = each.quantiles(law, [tail, 1 - tail])
            found.append(np.column_stack([mean, *bounds]))
        return [np.exp(each.clip(max=700)) for each in found] if scale == "ratio" else found


def named_terms(terms: list[Term], name: str, table: Table) -> list[Term]:
    """The term of that name, or all the terms of that column."""
    column = table.names.index(str(name)) if str(name) in table.names else None
    found = [term for term in terms if term.name == name] or [term for term in terms if term.source == column]
    if not found:
        raise ValueError(
            f"The model has no term {name!r}. Its terms are {listed([each.name for each in terms], 20)}."
        )
    return found


def _levels(table: Table, j: int) -> pd.Series:
    column = table.columns[j]
    values = pd.Series(column.decode(table.values[:, j]), name=column.name)
    if values.isna().all():
        raise ValueError(f"X has no values of {column.name!r}, so its rows cannot be split by it.")
    if column.kind == "category" or values.nunique() <= MAX_LEVELS:
        return values
    return pd.qcut(values, QUANTILES, duplicates="drop")


def _systematic_sample(
    table: Table, weight: np.ndarray, covariates: Sequence[int], size: int
) -> tuple[Table, np.ndarray]:
    """Evenly along the weights of the rows, which are sorted by their covariates, coarsest first."""
    keys = sorted(table.values[:, covariates].T, key=lambda values: -len(pd.unique(values)))
    order = np.lexsort(keys)
    shares = np.cumsum(weight[order]) / weight.sum()
    rows, counts = np.unique(
        order[np.searchsorted(shares, (np.arange(size) + 0.5) / size)], return_counts=True
    )
    return table[rows], counts.astype(float)


def _stacked(tables: list[Table]) -> Table:
    return replace(tables[0], values=np.vstack([each.values for each in tables]), index=None)
