"""The Bayesian personalized model's fitting time beside Contextualized's, and its memory at 100,000 rows."""

import time

import pandas as pd

import ppl_models as ppl

from ..runner import peak_bytes, publish, study_parser
from . import contextualized
from .simulations import Simulation, thresholds


def own_fit(case: Simulation, curve: float = 0.0) -> dict[str, float]:
    """A curve in a predictor calls for a remainder. It is even, so the best slopes stay the same."""
    y = case.train.y + curve * case.train.X["x0"] ** 2
    model = ppl.BayesianPersonalizedRegressor(covariates=case.covariates)  # imports are timed for neither
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(case.train.X, y)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    error = case.recovery_error(model.coefficients(case.test.X))
    peak = peak_bytes()
    return {"seconds": wall, "CPU seconds": cpu, "coefficient error": error, "process peak, GB": peak / 1e9}


def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    sizes, shape = ((200, 400), (2, 1)) if options.quick else ((2500, 10_000, 100_000), (10, 5))
    # The first fit includes building the graphs, as a user's would.
    results = {f"bayesian, {rows:,} rows": own_fit(thresholds(rows, *shape)) for rows in sizes}
    for rows in sizes:
        results[f"bayesian with a curve, {rows:,} rows"] = own_fit(thresholds(rows, *shape), curve=0.5)
    if contextualized.available() and not options.quick:
        case = thresholds(sizes[0], *shape)
        fit = contextualized.fit_contextualized(case.train.X, case.train.y, case.test.X, case.covariates)
        results[f"contextualized, {sizes[0]:,} rows"] = {
            "seconds": fit.seconds,
            "CPU seconds": fit.cpu_seconds,
            "coefficient error": case.recovery_error(fit.coefficients),
        }
    publish(pd.DataFrame(results).T, "bayesian_speed", options.out)


if __name__ == "__main__":
    main()
