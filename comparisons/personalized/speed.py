"""Time and memory of PersonalizedRegressor with fixed settings, and its time against Contextualized's."""

from typing import Any

import pandas as pd

import ppl_models as ppl

from ..runner import publish, study_parser
from ..speed.harness import measure
from . import contextualized
from .simulations import Simulation, thresholds

FIXED: dict[str, Any] = {"rank": 10, "gamma": 0.1, "l1": 0.001, "trend": 3, "freedom": 0.3}


def own(data: Simulation) -> dict[str, float]:
    model = ppl.PersonalizedRegressor(covariates=data.covariates, **FIXED)
    fit = measure(lambda: model.fit(data.train.X, data.train.y))
    return {
        "fit seconds": fit["s"],
        "fit CPU seconds": fit["CPU s"],
        "predict CPU seconds": measure(lambda: model.predict(data.train.X))["CPU s"],
        "fit MB": fit["MB"],
        "recovery": data.recovery_error(model.coefficients(data.test.X)),
    }


def measure_contextualized(data: Simulation, patience: int) -> dict[str, float]:
    peer = contextualized.fit_contextualized(
        data.train.X, data.train.y, data.test.X, data.covariates, patience=patience
    )
    recovery = data.recovery_error(peer.coefficients)
    return {"fit seconds": peer.seconds, "fit CPU seconds": peer.cpu_seconds, "recovery": recovery}


def main(argv: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(argv)
    own(thresholds(50, 10, 5))  # builds the graphs, as the peer's imports are not timed either
    sizes = [100] if options.quick else [2_500, 10_000, 100_000]
    rows = {("Personalized", size): own(thresholds(size, 10, 5)) for size in sizes}
    if not options.quick and contextualized.available():
        for patience in (1, 10):  # its default, and enough to converge
            name = f"Contextualized, patience {patience}"
            rows[name, sizes[0]] = measure_contextualized(thresholds(sizes[0], 10, 5), patience)
    elif not options.quick:
        print(
            f"Contextualized is left out: set {contextualized.PYTHON_VARIABLE} to an interpreter that has it."
        )
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "rows"])
    publish(table, "personalized_speed", options.out)


if __name__ == "__main__":
    main()
