"""What stands in a model for the rows that it no longer holds."""

from typing import Any, NoReturn

import numpy as np


class RowsNotKeptError(ValueError, AttributeError):
    """An AttributeError too, so that tools that probe an object's attributes pass over the absent rows."""


class NotKept(np.lib.mixins.NDArrayOperatorsMixin):
    """In place of an array of rows. Every use of it says how to get them."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RowsNotKeptError(
            "This needs the model's training rows, and it was saved without them. Save it with "
            "`ppl.save(model, path, training_rows=True)`, or refit it."
        )

    __getattr__ = __getitem__ = __len__ = __iter__ = __array__ = _refuse

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._refuse()

    def __repr__(self) -> str:
        return "<not saved>"
