"""Tables in which something about the study can be inferred, by the name of that reading."""

import numpy as np
import pandas as pd


def plain(rng, rows=400):
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["heat", "wind", "u"])
    return X, (2 * X["heat"] - X["wind"] + rng.normal(0, 0.5, rows)).rename("y")


def with_codes(rng, rows=400, code=999):
    X, y = plain(rng, rows)
    return X.assign(heat=X["heat"].mask(X.index % 25 == 0, code)), y


def with_copies(rng):
    X, y = plain(rng, 200)
    twice = np.repeat(np.arange(200), 2)
    return X.iloc[twice].reset_index(drop=True), y.iloc[twice].reset_index(drop=True)


def with_subjects(rng):
    """Forty subjects, each with its own wind, u and level."""
    X, subject = plain(rng)[0], np.arange(400) // 10
    X[["wind", "u"]] = rng.normal(size=(40, 2))[subject]
    return X, (X["heat"] + rng.normal(size=40)[subject] + rng.normal(0, 0.5, 400)).rename("y")


def with_far_outcomes(rng):
    X, y = plain(rng)
    return X, y.mask(X.index % 100 == 5, 9999)


SUSPECTS = {
    "codes": with_codes,
    "copies": with_copies,
    "subjects": with_subjects,
    "gross_outcomes": with_far_outcomes,
}
