"""The Bayesian model's rivals: predictions for a task's test rows, and the scores that studies cache."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats
from sklearn.model_selection import KFold

from . import mgcv as r
from .bayesian_settings import GENERATORS, TASKS, loss, splits, with_gaps
from .contextualized import fit_contextualized
from .family_tables import family_task
from .tables import Task

R_FAMILIES = {"poisson": "poisson()", "negativebinomial": "nb()", "gamma": "Gamma('log')", "beta": "betar()"}
NODES, NODE_WEIGHTS = special.roots_hermitenorm(15)


def peer_loss(name: str, peer: str, gaps: bool = False) -> float:
    task = with_gaps(TASKS[name]()) if gaps else TASKS[name]()
    predict = {each.__name__: each for each in (lightgbm, contextualized, mgwr, mgcv)}[peer]
    return loss(task, [predict(task, *split) for split in splits(task)])


def peer_recovery(name: str, seed: int, peer: str) -> float:
    case = GENERATORS[name](seed)
    (X, y), new = (case.train.X, case.train.y), case.test.X
    if peer == "contextualized":
        return case.recovery_error(fit_contextualized(X, y, new, case.covariates).coefficients)
    # The model is a line in the predictors, so a slope is what one more unit adds.
    predictors = case.test.coefficients.columns
    stepped = [new.assign(**{name: new[name] + 1}) for name in predictors]
    (fit,) = r.run([r.job(pd.concat([X, new, *stepped]), y, case.covariates, curves=False)])
    eta = fit.eta[len(X) :].reshape(-1, len(new))
    return case.recovery_error(pd.DataFrame((eta[1:] - eta[0]).T, columns=predictors))


def mgcv_log_losses(name: str) -> np.ndarray:
    """Of each test row, with the task's family. A hurdle is a logistic fit and a gamma fit."""
    task, losses = family_task(name), []
    for train, test in splits(task):
        X, y, new = task.X.iloc[np.append(train, test)], task.y.iloc[train], task.y.iloc[test].to_numpy()
        if task.family != "hurdle_gamma":
            (fit,) = r.run([r.job(X, y, task.covariates, R_FAMILIES[task.family])])
            losses.append(-_log_density(task.family, fit, y.to_numpy(), new))
            continue
        parts = [(y > 0, "binomial()"), (y.where(y > 0), R_FAMILIES["gamma"])]
        hurdle, amount = r.run([r.job(X, outcome, task.covariates, family) for outcome, family in parts])
        amounts = _log_density("gamma", amount, y.to_numpy(), np.where(new > 0, new, 1))
        losses.append(-_log_density("bernoulli", hurdle, y.to_numpy(), new > 0) - amounts * (new > 0))
    return np.concatenate(losses)


def _log_density(family: str, fit: r.Fit, known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Of the outcomes `new`, averaged over the linear predictor's posterior."""
    eta = fit.eta[len(known) :] + fit.se[len(known) :] * NODES[:, None]
    mean, share = np.exp(eta), special.expit(eta)
    match family:
        case "bernoulli":
            logs = stats.bernoulli.logpmf(new, share)
        case "poisson":
            logs = stats.poisson.logpmf(new, mean)
        case "negativebinomial":
            logs = stats.nbinom.logpmf(new, fit.theta, fit.theta / (fit.theta + mean))
        case "beta":
            logs = stats.beta.logpdf(new, share * fit.theta, (1 - share) * fit.theta)
        case _:  # the gamma's shape by maximum likelihood, which predicts better than mgcv's Pearson estimate
            ratios = (known / np.exp(fit.eta[: len(known)]))[known > 0]
            gap = np.mean(ratios - np.log(ratios) - 1)
            shape = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - gap, 1e-3, 1e6)
            logs = stats.gamma.logpdf(new, shape, scale=mean / shape)
    return special.logsumexp(logs, b=NODE_WEIGHTS[:, None] / NODE_WEIGHTS.sum(), axis=0)


def mgcv(task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    (fit,) = r.run([mgcv_job(task, train, test)])
    return special.expit(fit.eta[len(train) :]) if task.classification else fit.eta[len(train) :]


def mgcv_job(task: Task, train: np.ndarray, test: np.ndarray) -> r.Job:
    family = "binomial()" if task.classification else "gaussian()"
    return r.job(task.X.iloc[np.append(train, test)], task.y.iloc[train], task.covariates, family)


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
