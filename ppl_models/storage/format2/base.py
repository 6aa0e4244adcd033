"""What the models of formats 1 and 2 share."""

from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

import ppl_models


class Fields(SimpleNamespace):
    """Named values with no behaviour."""


class RefitError(ValueError, AttributeError):
    pass


class Earlier:
    """A model that an earlier release fitted. Its public class follows this one among the bases."""

    _unanswered: ClassVar[tuple[str, ...]] = ()

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        refitted = clone(self).fit(*args, **kwargs)
        self.__class__, self.__dict__ = type(refitted), vars(refitted)
        return self

    def __sklearn_clone__(self) -> Any:
        public = getattr(ppl_models, type(self).__name__)
        return clone(public(**self.get_params(deep=False)))  # type: ignore[attr-defined]

    def __getattribute__(self, name: str) -> Any:
        # What the model cannot answer is None on its class, so that it fails a protocol that asks.
        if name in super().__getattribute__("_unanswered"):
            raise RefitError(
                f"An earlier release fitted this {type(self).__name__}, and did not keep what "
                f"{name.lstrip('_')} needs. Refit it with `model.fit(X, y)`."
            )
        return super().__getattribute__(name)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in cls._unanswered:
            setattr(cls, name, None)


def forest_moments(forest: Fields, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the training outcomes that share a leaf with each row."""
    x, rows = x.astype(np.float32), np.arange(len(x))
    nodes = np.repeat(forest.roots[:, None], len(x), axis=1)
    while (inner := forest.column[nodes] >= 0).any():
        right = x[rows, forest.column[nodes].clip(min=0)] > forest.threshold[nodes]
        nodes = np.where(inner, forest.children[nodes, right.astype(int)], nodes)
    means = forest.mean[nodes]
    return means.mean(axis=0), means.var(axis=0) + forest.variance[nodes].mean(axis=0)
