"""The Bayesian model's rivals, each as a function from a task's split to predictions for its test rows."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from .contextualized import fit_contextualized
from .tables import Task


def lightgbm(task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """On all columns, with the number of trees and of leaves chosen by five-fold early stopping."""
    import lightgbm as lgb

    X = task.X.set_axis(range(task.X.shape[1]), axis=1)
    for name, cells in X.items():
        if pd.api.types.is_datetime64_any_dtype(cells):
            X[name] = (cells - cells.min()).dt.days
        elif not pd.api.types.is_numeric_dtype(cells):
            X[name] = cells.astype("category")
    rows = lgb.Dataset(X.iloc[train], task.y.iloc[train], free_raw_data=False)
    objective = "binary" if task.classification else "regression"
    trials = []
    for leaves in (7, 31):
        settings = {"objective": objective, "learning_rate": 0.05, "num_leaves": leaves, "verbose": -1}
        folds = KFold(5, shuffle=task.time is None, random_state=None if task.time else 0)
        history = lgb.cv(
            settings, rows, 2000, folds=folds.split(train), callbacks=[lgb.early_stopping(50, verbose=False)]
        )
        losses = np.asarray(next(iter(history.values())))
        trials.append((losses[-1], len(losses), settings))
    _, trees, settings = min(trials, key=lambda trial: trial[0])
    return np.asarray(lgb.train(settings, rows, trees).predict(X.iloc[test]))


def contextualized(task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    X, covariates = task.X, task.covariates
    if not covariates:
        copies = X.add_prefix("covariate ")
        X, covariates = X.join(copies), list(copies.columns)
    y = task.y.iloc[train]
    fit = fit_contextualized(X.iloc[train], y, X.iloc[test], covariates, classification=task.classification)
    return fit.predictions


def mgwr(task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """GWR with an adaptive bandwidth chosen by AICc. The package's multiscale model cannot predict."""
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    places, x = (task.frame[names].to_numpy(dtype=float) for names in (task.covariates, task.predictors))
    x = (x - x[train].mean(axis=0)) / x[train].std(axis=0)
    known = places[train], task.y.to_numpy(dtype=float)[train, None], x[train]
    bandwidth = Sel_BW(*known, n_jobs=1).search()
    return GWR(*known, bandwidth, n_jobs=1).predict(places[test], x[test]).predictions.ravel()
