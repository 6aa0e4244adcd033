"""Joint draws of the rows' expected outcomes, which the Bayesian and the recommended models give."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.threads import one_blas_thread
from ..data.tables import Table
from .model import Model

if TYPE_CHECKING:
    import xarray as xr

MAX_DRAWN_CELLS = 500_000_000


class DrawsMeans(Model):
    """A subclass supplies `_mean_draws`, and `chains` and `draws` for their shape."""

    chains: int
    draws: int

    @one_blas_thread()
    def mean_draws(self, X: Any) -> "xr.DataArray":
        """Joint posterior draws of each row's expected outcome, chain × draw × row.

        For two classes that is the probability of the second. With more, a last axis has every class.
        """
        import xarray as xr

        table, classes = self._read(X), list(vars(self).get("classes_", ()))
        require_few_draws(self.chains * self.draws, len(table) * max(len(classes) - 1, 1))
        draws = self._mean_draws(table)
        labels: dict[str, Any] = {"chain": np.arange(len(draws)), "draw": np.arange(draws.shape[1])}
        labels |= {"row": table.row_labels.to_numpy()} | ({"class": classes} if len(classes) > 2 else {})
        return xr.DataArray(draws, labels, list(labels), name=self.outcome_name_)

    def _mean_draws(self, table: Table) -> np.ndarray:
        """In the user's units. The same rows get the same draws in every call."""
        raise NotImplementedError


def require_few_draws(draws: int, values: int) -> None:
    if draws * values > MAX_DRAWN_CELLS:
        raise ValueError(
            f"{draws:,} draws of {values:,} values are more than the limit of {MAX_DRAWN_CELLS:,} numbers. "
            "Pass fewer rows."
        )
