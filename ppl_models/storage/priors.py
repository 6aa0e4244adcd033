"""A PyMC distribution as data: its name and its constant parameters."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.exceptions import NotConstantValueError
from pymc.pytensorf import constant_fold

from .records import Unsafe

LAWS = {name: getattr(pm, name) for name in pm.distributions.continuous.__all__}


def describe(prior: Any) -> tuple[str, list[np.ndarray], tuple[int, ...]]:
    """The name, the parameters in the order of its random variable, and the shape."""
    op = prior.owner and prior.owner.op
    name = next((name for name, law in LAWS.items() if type(op) is getattr(law, "rv_type", None)), None)
    if name is None:
        raise Unsafe(f"the prior {prior}, which is none of PyMC's continuous distributions of one variable")
    try:
        shape, *parameters = constant_fold([prior.shape, *op.dist_params(prior.owner)])
    except NotConstantValueError:
        raise Unsafe(f"a {name} prior with a parameter that is no constant") from None
    return name, [np.asarray(each) for each in parameters], tuple(map(int, shape))


def rebuild(name: str, parameters: list[np.ndarray], shape: tuple[int, ...]) -> Any:
    # Each law's own `dist` would convert its arguments again, a rate to a scale for one.
    return pm.Distribution.dist.__func__(LAWS[name], parameters, size=shape or None)  # type: ignore[attr-defined]
