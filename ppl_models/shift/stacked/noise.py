"""What the size of the noise may follow: the prediction, the main columns, and a forest of the errors."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.folds import deal_folds
from ...terms.forest import Forest, Growth
from .experts import FOREST_FOLDS
from .outcome import Outcome

MAX_COLUMNS = 20
PRIOR_STD = 0.3  # of the log variance over rows, from all the columns together, and from the prediction
TREES, MIN_LEAF = 40, 15
MAX_ERROR = 6.0  # times the mean error, so that one row cannot mark its neighbours


@dataclass(frozen=True, eq=False)
class NoiseFeatures:
    """The prediction is read as one more column, standardized by `center` and `scale`."""

    columns: np.ndarray
    center: float
    scale: float
    forest: Forest
    usual: np.ndarray

    @classmethod
    def fit(
        cls, x: np.ndarray, eta: np.ndarray, outcome: Outcome, rng: np.random.Generator
    ) -> tuple[NoiseFeatures, np.ndarray]:
        """From held-out linear predictors. Also the rows' features, by trees that have not seen them."""
        residual, information = outcome.working(eta, outcome.dispersion(eta))
        error, center, scale = (
            abs(residual) * np.sqrt(information),
            float(eta.mean()),
            float(eta.std()) + 1e-9,
        )
        error = np.minimum(error / (error.mean() + 1e-300), MAX_ERROR)
        columns = np.argsort(-abs((error - error.mean()) @ x).round(6), kind="stable")[:MAX_COLUMNS]
        x, fold = (
            np.column_stack([(eta - center) / scale, x[:, columns]]),
            deal_folds(outcome.group, len(x), FOREST_FOLDS),
        )
        growth = Growth(min_leaf=int(MIN_LEAF * np.clip(len(x) / 1000, 1, 16) ** 0.5), max_rows=16_000)
        forest = Forest.grow(x, error[:, None], outcome.weight, rng, trees=TREES, fold=fold, growth=growth)
        features = _features(x, forest.held_out(x, fold))
        fitted = cls(columns, center, scale, forest, np.zeros(0))
        return replace(fitted, usual=features.mean(axis=0)), features - features.mean(axis=0)

    def __call__(self, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
        x = np.column_stack([(eta - self.center) / self.scale, x[:, self.columns]])
        return _features(x, self.forest.predict(x)) - self.usual


def _features(x: np.ndarray, error: np.ndarray) -> np.ndarray:
    signed = x.clip(-2.5, 2.5) * (PRIOR_STD / np.sqrt(2))
    signed[:, 1:] /= np.sqrt(x.shape[1] - 1)
    return np.hstack([signed, 1.5 * abs(signed), np.log(error + 0.05)])
