"""The rivals of ShiftRegressor. Each takes standardized arrays and never sees a target label."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import BayesianRidge, LogisticRegression

from ppl_models.families.distributions import Predictive, normal

from .settings import Shift

GP_ROWS = 1_000  # the exact GP is cubic in its rows
CONFORMAL_LEVELS = np.r_[0.3:0.8:0.02, 0.8:0.999:0.005].round(3)


def standardized(shift: Shift) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """x, y, x_target and y_target as numbers in the source's units, with the source's rows shuffled."""
    rows = len(shift.y_source)
    table = pd.get_dummies(pd.concat([pd.DataFrame(shift.X_source), pd.DataFrame(shift.X_target)]))
    x = table.apply(pd.to_numeric).to_numpy(dtype=float)
    x = x[:, np.ptp(x[:rows], axis=0) > 0]
    y = np.concatenate([shift.y_source, shift.y_target])
    x, y = ((v - v[:rows].mean(axis=0)) / v[:rows].std(axis=0) for v in (x, y))
    order = np.random.default_rng(0).permutation(rows)
    return x[order], y[order], x[rows:], y[rows:]


def gaussian_process(x: np.ndarray, y: np.ndarray, x_target: np.ndarray, rows: int = GP_ROWS) -> Predictive:
    kernel = ConstantKernel() * Matern(np.sqrt(x.shape[1])) + WhiteKernel(0.1)
    return normal(
        *GaussianProcessRegressor(kernel).fit(x[:rows], y[:rows]).predict(x_target, return_std=True)
    )


def bayesian_ridge(x: np.ndarray, y: np.ndarray, x_target: np.ndarray, weights: Any = None) -> Predictive:
    return normal(*BayesianRidge().fit(x, y, sample_weight=weights).predict(x_target, return_std=True))


def ngboost(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> Predictive:
    """Stopped early on a fifth of the source, without which it is far too sure of itself."""
    from ngboost import NGBRegressor
    from sklearn.tree import DecisionTreeRegressor

    held = len(y) // 5
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    model = NGBRegressor(Base=tree, learning_rate=0.03, verbose=False, random_state=0)
    model.fit(x[held:], y[held:], X_val=x[:held], Y_val=y[:held], early_stopping_rounds=20)
    dist = model.pred_dist(x_target, max_iter=model.best_val_loss_itr + 1)
    return normal(dist.loc, dist.scale)


def skada_reweighting(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> Predictive:
    """BayesianRidge under skada's KLIEP weights, whose bandwidth it cross-validates."""
    from skada import KLIEPReweightAdapter

    both = np.vstack([x, x_target[np.random.default_rng(0).permutation(len(x_target))[:1000]]])
    domain = np.where(np.arange(len(both)) < len(x), 1, -1)
    adapter = KLIEPReweightAdapter(gamma=[g / x.shape[1] for g in (0.01, 0.1, 1)], cv=3, random_state=0)
    weights = adapter.fit(both, sample_domain=domain).compute_weights(both, sample_domain=domain)[: len(x)]
    usable = np.isfinite(weights).all() and weights.any()  # its kernels underflow on far-off rows
    return bayesian_ridge(x, y, x_target, weights / weights.mean() if usable else None)


PEERS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], Predictive]] = {
    "GP": gaussian_process,
    "BayesianRidge": bayesian_ridge,
    "NGBoost": ngboost,
    "skada": skada_reweighting,
}


def conformal_curve(shift: Shift) -> pd.DataFrame:
    """Coverage and median width of weighted conformal intervals, for each nominal level.

    Extra trees predict, and their out-of-bag residuals calibrate, so no row is lost to a split.
    """
    from crepes_weighted import ConformalRegressor

    x, y, x_target, y_target = standardized(shift)
    kept = np.random.default_rng(0).permutation(len(y_target))[:1000]  # it builds target × source arrays
    x_target, y_target = x_target[kept], y_target[kept]
    forest = ExtraTreesRegressor(max_features=0.5, bootstrap=True, oob_score=True, random_state=0).fit(x, y)
    both = np.vstack([x, x_target])
    domains = LogisticRegression(alpha=10, max_iter=500).fit(both, np.arange(len(both)) >= len(x))
    ratio = np.exp(domains.decision_function(both).clip(-30, 30))
    residuals = (y - forest.oob_prediction_)[:2000]
    conformal = ConformalRegressor().fit(residuals, likelihood_ratios=ratio[: len(residuals)])
    center, curve = forest.predict(x_target), {}
    with warnings.catch_warnings(action="ignore"):  # it warns of each infinite interval
        for level in CONFORMAL_LEVELS:
            lower, upper = conformal.predict(center, likelihood_ratios=ratio[len(x) :], confidence=level).T
            curve[level] = {
                "coverage": np.mean((lower <= y_target) & (y_target <= upper)),
                "width": np.quantile(upper - lower, 0.5, method="lower"),
                "infinite": np.isinf(upper).mean(),
            }
    return pd.DataFrame(curve).T
