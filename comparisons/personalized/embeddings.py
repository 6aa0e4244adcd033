"""The poster's t-SNE pictures, in which each point is one row's model."""

import pandas as pd
from sklearn.manifold import TSNE

from ..runner import package_stamp, run_tasks, study_parser
from . import figures
from .models import build
from .tables import QUICK_TASKS, TASKS

MOST_POINTS = 2000
COLOURS = {"finance": ["sector", "date"], "counties": ["democratic_share"], "metabric": ["Age_at_diagnosis"]}
QUICK_COLOURS = {"simulated_prices": ["u0", "date", "sign"]}


def project(task_name: str, quick: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two t-SNE coordinates for a sample of the rows, and those rows."""
    task = (QUICK_TASKS if quick else TASKS)[task_name]()
    model = build("Personalized", task.covariates, task.classification, quick).fit(task.X, task.y)
    # Z · Q rather than the coefficients in the user's units, so that no predictor's unit dominates.
    models = pd.DataFrame(model.embedding_ @ model.dictionary_, index=task.frame.index)
    models = models.sample(min(len(models), MOST_POINTS), random_state=0)
    points = TSNE(init="random", random_state=0).fit_transform(models.to_numpy())
    return pd.DataFrame(points, index=models.index), task.frame.loc[models.index]


def main(argv: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(argv)
    colours = QUICK_COLOURS if options.quick else COLOURS
    tasks = [(task_name, options.quick) for task_name in colours]
    projections = run_tasks(project, tasks, options.out, options.jobs, package_stamp())
    panels = {
        f"{task_name}, by {column}": (points, rows[column])
        for (task_name, columns), (points, rows) in zip(colours.items(), projections, strict=True)
        for column in columns
    }
    figures.maps(panels, options.out / "personalized_tsne.png")


if __name__ == "__main__":
    main()
